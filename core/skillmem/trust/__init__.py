"""Approvals, the owner check and the frame."""
