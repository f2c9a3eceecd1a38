# How far the robot's latest window of motion lies from its nominal behavior.
# Sent with every new score, and once a second. While the robot stands still, the last one holds.

std_msgs/Header header
string state   # as in RimArray. The numbers are fresh only while it is "watching"
string reason

float64 time       # of the window's last sample, on the observations' clock
float64 score      # weighted Bhattacharyya distance; NaN before the first full window
float64 threshold
bool alarm
float64 hellinger  # the paper's squared Hellinger distance, in [0, 1]
int32 hmm_state    # the commonest one in the window; -1 before the first

string[] features  # the last is "(transitions)"
float64[] shares   # of the score, for each feature; they add up to 1
