find_package(benchmark REQUIRED)

add_executable(call_cost call_cost.cc)
target_link_libraries(call_cost PRIVATE base benchmark::benchmark)

add_executable(parallel_kernels parallel_kernels.cc)

add_executable(toy_server toy/server.cc)
target_link_libraries(toy_server PRIVATE base)

add_executable(request_load request_load.cc)
target_link_libraries(request_load PRIVATE base)
