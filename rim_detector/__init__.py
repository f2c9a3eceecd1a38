"""Finds where a robot's model of itself is wrong."""

# rosidl may replace this file with an empty one, so nothing essential lives here.
from pkgutil import extend_path

# Lets a checkout find the built `msg` and `srv` packages.
__path__ = extend_path(__path__, __name__)
