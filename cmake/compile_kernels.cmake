# Compiles the numba kernels into the installed package. Include this after its install rules.

option(COMPILE_KERNELS "Compile the kernels at install, instead of at the first start" ON)
if(COMPILE_KERNELS AND NOT CMAKE_CROSSCOMPILING)
  # With the Python that the nodes run under, which is the first on PATH.
  install(CODE "set(packages \"${PYTHON_INSTALL_DIR}\")")
  install(CODE [[
    execute_process(COMMAND python3 -B -m rim_detector.cli compile
      WORKING_DIRECTORY "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${packages}"
      RESULT_VARIABLE status ERROR_VARIABLE errors)
    if(NOT status EQUAL 0)
      message(WARNING "The kernels will be compiled at the first start, unless you run"
        " `rim-detector compile`. It failed here (${status}):\n${errors}")
    endif()
  ]])
endif()
