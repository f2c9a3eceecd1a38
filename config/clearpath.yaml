# Clearpath bases, such as Husky and Jackal. Start the nodes in the robot's namespace.
# The command is platform/cmd_vel, or platform/cmd_vel_unstamped on Humble: either is found.
/**:
  ros__parameters:
    topics:
      odometry: platform/odom  # straight from the wheels, unlike platform/odom/filtered
      joints: platform/joint_states
      battery: platform/bms/state
      pause: platform/emergency_stop
