find_package(Threads REQUIRED)
add_executable(ioreport-sampler apple.c channels.c json.c main.c registry.c smc.c)
target_link_libraries(ioreport-sampler PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS ioreport-sampler RUNTIME DESTINATION ${COREWATT_NATIVE_DIR})
