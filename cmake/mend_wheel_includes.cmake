# Lets the package build against the ROS wheels. With stock ROS there is nothing to mend.

# The wheels export include paths of the machine that built them.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target ${imported})
  get_property(dirs TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  list(FILTER dirs EXCLUDE REGEX "^/opt/python/cp3")
  set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${dirs}")
endforeach()

# CMake refuses to export a path inside the checkout, as numpy's is when the venv lies there.
set(target ${PROJECT_NAME}__rosidl_generator_py)
if(TARGET ${target})
  get_property(dirs TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM dirs REPLACE "^(/.*/site-packages/.*)$" "$<BUILD_INTERFACE:\\1>")
  set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${dirs}")
endif()
