"""The real template, deployed to an emulator on this machine."""
