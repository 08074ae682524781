"""IR to lines of text. It leaves out just what reading fills in."""
