"""The nominal motion model and its calibration."""
