"""The fourth phase: marked loops become vector statements and straight code over flat memory."""
