name: ROS 2

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, kilted]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=2g # the tests talk over shared memory alone
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install the ROS dependencies
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update --rosdistro ${{ matrix.distro }}
          rosdep install -y --from-paths . --rosdistro ${{ matrix.distro }} \
            --skip-keys "python3-numba python3-rosbags-pip"
      - name: Build and test
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          make test
