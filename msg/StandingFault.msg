# What is wrong with the robot everywhere, from the start. docs/faults.md lists the causes.

string cause
string description
string advice

# Factors by which to multiply these parameters of ros2_control's diff_drive_controller.
# Both are empty where none applies. The factors of several faults multiply.
string[] fix_parameters
float64[] fix_factors
