add_executable(hartley_example client.cc)
target_link_libraries(hartley_example PRIVATE hartley::client)
