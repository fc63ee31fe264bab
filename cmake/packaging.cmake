# What `cmake --install` installs, and the Debian package that `./dev package` makes of it.
set(generated ${PROJECT_BINARY_DIR}/share)
add_custom_command(
  OUTPUT ${generated}/bash-completion/completions/tandem
  COMMAND rm -rf ${generated}
  COMMAND mkdir -p ${generated}/man/man1 ${generated}/bash-completion/completions
  COMMAND tandem generate man ${generated}/man/man1
  COMMAND gzip -9nr ${generated}/man
  COMMAND tandem generate completion > ${generated}/bash-completion/completions/tandem
  DEPENDS tandem)
add_custom_target(manual ALL DEPENDS ${generated}/bash-completion/completions/tandem)

install(TARGETS tandem DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ DESTINATION libexec USE_SOURCE_PERMISSIONS
        PATTERN register_dump EXCLUDE)
install(DIRECTORY ${generated}/ DESTINATION share)
install(DIRECTORY include/ DESTINATION include OPTIONAL)
install(DIRECTORY configs schemas DESTINATION share/tandem)
install(DIRECTORY policies DESTINATION share/tandem FILES_MATCHING PATTERN *.yaml PATTERN *.rules)
install(FILES configs/systemd/tandem@.service DESTINATION lib/systemd/system)
install(FILES README.md DESTINATION share/doc/tandem)
install(DIRECTORY docs DESTINATION share/doc/tandem)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "tandem maintainers <root@localhost>" CACHE STRING "Who packages it")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "multi-variant execution environment")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs diversified replicas of an unmodified program as one, and stops them
when an exploit makes them differ.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, haproxy, prometheus")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
