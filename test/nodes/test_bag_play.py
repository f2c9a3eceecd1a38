from rim_detector.nodes.bag_play import play_command


def test_a_recorded_clock_is_left_out():
    plain = play_command("run", ["/odom", "/cmd_vel"], "2")
    assert "--clock" in plain and "--topics" not in plain
    with_clock = play_command("run", ["/odom", "/clock", "/cmd_vel"], "2")
    assert with_clock == [*plain, "--topics", "/odom", "/cmd_vel"]
