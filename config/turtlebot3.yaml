# TurtleBot3 Burger and Waffle.
/**:
  ros__parameters:
    topics:
      command: cmd_vel
      odometry: odom
      imu: none  # the odometry's yaw rate already comes from it
    observe:
      wheels: [wheel_left_joint, wheel_right_joint]
      command_hold: 3.0  # the base has no timeout, so controllers may publish seldom
