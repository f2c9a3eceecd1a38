"""Regions over time: candidate, confirmed, retired."""
