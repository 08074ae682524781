"""The release number, for the package's metadata and for `tscript --version`."""

VERSION = "0.2.0"
