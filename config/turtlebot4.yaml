# TurtleBot 4 and Create 3. Its odometry is fused, so the wheels are worth watching on their own.
/**:
  ros__parameters:
    topics:
      odometry: odom
      pause: dock_status
    observe:
      pause_field: is_docked
      wheels: [left_wheel_joint, right_wheel_joint]
