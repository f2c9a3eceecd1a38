# Bases under ros2_control's differential, mecanum or steering controllers.
# The controller's own cmd_vel or reference, and its odom or odometry, are found under any name.
# With `open_loop: true` the odometry only echoes the command, and the wheels have to stand in.
/**:
  ros__parameters:
    topics:
      joints: joint_states
    observe:
      wheels: [""]  # list the controller's wheel joints, if their names lack "wheel"
