tandem_library(broker . PkgConfig::seccomp)
