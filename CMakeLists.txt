cmake_minimum_required(VERSION 3.21)
project(rim_detector)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} msg/*.msg srv/*.srv)
include(cmake/build_less.cmake)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES geometry_msgs std_msgs)
include(cmake/mend_wheel_includes.cmake)

# ament_python_install_package would clash with the Python package that rosidl generates.
install(DIRECTORY rim_detector/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE PATTERN _kernels EXCLUDE)
foreach(node behavior_node context_node detector_node sim_robot)
  install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(PROGRAMS scripts/rim-detector DESTINATION bin)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
include(cmake/compile_kernels.cmake)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(pytest test TIMEOUT 1800 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    ENV PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)  # ROS's plugins crash a current pytest
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
