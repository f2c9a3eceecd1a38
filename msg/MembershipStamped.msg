# The confirmed RIMs that the robot was in at its latest observation.
# With no recent observation, every RIM may apply.

std_msgs/Header header
string state  # as in RimArray
Membership membership
