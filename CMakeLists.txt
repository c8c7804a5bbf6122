cmake_minimum_required(VERSION 3.20)
project(corewatt LANGUAGES C)

if(SKBUILD_STATE STREQUAL "editable")
  foreach(folder analysis collector)
    if(NOT IS_DIRECTORY "${PROJECT_SOURCE_DIR}/corewatt/${folder}")
      message(FATAL_ERROR
        "This checkout has lost its symbolic links, which an editable install needs. Restore them with:\n"
        "  ln -sfn ../analysis corewatt/analysis\n"
        "  ln -sfn ../collector corewatt/collector")
    endif()
  endforeach()
endif()

set(CMAKE_C_STANDARD 11)
set(COREWATT_NATIVE_DIR corewatt/native)

# A warning that a newer compiler adds must not stop a user's install, so only CI makes them errors.
option(COREWATT_WERROR "Treat compiler warnings as errors" $ENV{CI})
add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wall> $<$<COMPILE_LANGUAGE:C>:-Wextra>)
if(COREWATT_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-Werror>)
endif()

add_subdirectory(collector/sources/powermetrics/scanner)
add_subdirectory(collector/sources/ioreport/sampler)
add_subdirectory(kernels)
