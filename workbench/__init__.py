"""Offline tools on the same logic as the job."""
