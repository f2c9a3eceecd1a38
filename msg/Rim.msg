# A region of inaccurate modeling: where, in m features, the model's k outputs are wrong.
# Matrices are row-major.
#
# Membership of a context c, whose values are taken in the order of `features`:
#   1. d = c - center, with |c[i]| in place of c[i] where absolute[i]
#   2. where angular[i], wrap d[i] into [-pi, pi)
#   3. where d[i] * open_side[i] > 0, set d[i] = 0
#   4. for a feature in `categories`, set d[i] = 0 at the values listed there, and 2 at others
#   5. c is inside if d' * inverse(shape) * d < 1. With m = 0 every context is inside.
# If c lacks one of the features, the RIM may apply: do not take that for "outside".
#
# Inside, expect  predicted + offset + gain * predicted  where the nominal model says `predicted`.
# That is what the sensors will read. If `cause` is ENCODER, the robot itself moves as predicted:
# do not correct its commands.
#
# Kinds other than SHIFT leave the mean as it is. Their offset, gain, shift and shift_sd are 0,
# which does not make them harmless: `size` says how large they are.

string CANDIDATE="candidate"
string CONFIRMED="confirmed"

string SHIFT="shift"    # in the mean of the residuals
string SPREAD="spread"  # size: how many times wider each residual swings
string DELAY="delay"    # size: seconds by which each residual's motion comes later
string EVENTS="events"  # size: the share of passes in which each event happens

string ENCODER="encoder"            # one wheel is misread, and the robot moves as commanded
string WEAK_WHEEL="weak_wheel"      # one wheel really falls short
string DRAG="drag"                  # all wheels fall short
string SLOPE="slope"                # slow one way and fast the other
string SLIP="slip"                  # the wheels turn, and the ground does not follow
string STUCK="stuck"                # the base stalls
string VIBRATION="vibration"        # the speed swings about the right mean
string LOCALISATION="localisation"  # the localised pose jumps
string LATENCY="latency"            # commands come late

uint32 id            # stable over the RIM's life, restarts included
string stage         # CONFIRMED, unless live.candidates is set
string kind "shift"  # one of the kinds above
string description   # one sentence for a person
string cause         # one of the causes above, or empty where the sensors cannot tell
string advice        # what to do about the cause

string frame_id        # of the features x, y and yaw
string[] features      # m names; a RIM that is a place starts with x, y
float64[] center       # m
float64[] shape        # m x m
int8[] open_side       # m; +1 or -1 if the region has no end on that side, else 0
bool[] angular         # m
bool[] absolute        # m; only the feature's size counts, as for "turning either way"
Category[] categories  # for each feature that is text, the values that lie inside

string[] residuals  # k names
float64[] offset    # k
float64[] gain      # k x k
float64[] shift     # k; the mean residual inside, less the shifts of other RIMs
float64[] shift_sd  # k; its standard error

string[] size_names  # of residuals, or of events such as "stall"; empty for a SHIFT
float64[] size       # one for each name

float64 anomaly
float64 p_value
uint64 support               # samples inside
string[] rivals              # sets of features, joined by commas, that explain it about as well
geometry_msgs/Point[] spots  # some of the positions where it was met
