"""Fits the calibration to published speeds, and measures its accuracy. Only `roofwatch calibrate` needs it."""
