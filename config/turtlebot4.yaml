# TurtleBot 4 and Create 3. The base publishes no joint states: those on the robot are
# constants from a joint_state_publisher, so they are not read.
/**:
  ros__parameters:
    topics:
      odometry: odom
      joints: none
      pause: dock_status
    observe:
      pause_field: is_docked
