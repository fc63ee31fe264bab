tandem_library(broker . PkgConfig::seccomp)

# The courier is built twice: for tests, and as the program that ghumvee loads.
tandem_library(courier courier broker)
file(GLOB sources CONFIGURE_DEPENDS courier/*.cc courier/process/*.cc courier/process/*.S)
tandem_freestanding(courier_process courier_main ${sources})
