"""What every layer uses: diagnostics, types, options, the trampoline, the cache, the version."""
