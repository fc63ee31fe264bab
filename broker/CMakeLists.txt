tandem_library(broker . PkgConfig::seccomp)

# The courier is built twice: for tests, and as the program that ghumvee loads.
tandem_library(courier courier broker)
file(GLOB sources CONFIGURE_DEPENDS courier/*.cc courier/process/*.cc courier/process/*.S)
tandem_freestanding(courier_process courier_main ${sources})

# The allocator that followers get under --heap diverse.
file(GLOB sources CONFIGURE_DEPENDS heap/*.cc heap/*.S)
tandem_freestanding(heap_allocator heap_entry ${sources})
target_compile_options(heap_allocator PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-mgeneral-regs-only>)
