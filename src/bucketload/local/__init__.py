"""Deploys the real template to an emulator on this machine."""
