# The full current set of RIMs, sent on every change and once a second.
# An empty set means "nothing found" only while the state is WATCHING and there are no faults.

string WAITING="waiting"          # for a topic, or for the context node
string CALIBRATING="calibrating"  # learning the nominal model
string BLIND="blind"              # data arrives, but could not show a fault
string WATCHING="watching"

std_msgs/Header header  # frame_id is the frame of the robot's current position
string state
string reason
Rim[] rims
StandingFault[] faults  # in any state; those that the owner has accepted are left out
