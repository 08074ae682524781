"""What every layer uses: diagnostics, types, options, the trampoline, the folders of the user, the version."""
