# What `cmake --install` installs, and the Debian package that `./dev package` makes of it.
set(generated ${PROJECT_BINARY_DIR}/share)
add_custom_command(
  OUTPUT ${generated}/bash-completion/completions/tandem
  COMMAND rm -rf ${generated}
  COMMAND mkdir -p ${generated}/man/man1 ${generated}/bash-completion/completions
  COMMAND tandem generate man ${generated}/man/man1
  COMMAND gzip -9nr ${generated}/man
  COMMAND tandem generate completion > ${generated}/bash-completion/completions/tandem
  COMMAND mkdir -p ${generated}/doc/tandem
  COMMAND gzip -9nc ${PROJECT_SOURCE_DIR}/packaging/changelog > ${generated}/doc/tandem/changelog.gz
  # The manual links to these.
  COMMAND ln -s ../../tandem/configs ../../tandem/schemas ../../tandem/policies ${generated}/doc/tandem
  DEPENDS tandem packaging/changelog)
add_custom_target(manual ALL DEPENDS ${generated}/bash-completion/completions/tandem)

install(TARGETS tandem DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ DESTINATION libexec USE_SOURCE_PERMISSIONS
        PATTERN register_dump EXCLUDE)
install(DIRECTORY ${generated}/ DESTINATION share)
install(DIRECTORY include/ DESTINATION include OPTIONAL)
install(DIRECTORY configs schemas DESTINATION share/tandem)
install(DIRECTORY policies DESTINATION share/tandem FILES_MATCHING PATTERN *.yaml PATTERN *.rules)
install(DIRECTORY configs/systemd/ DESTINATION lib/systemd/system)
install(FILES README.md packaging/copyright DESTINATION share/doc/tandem)
install(FILES packaging/lintian-overrides DESTINATION share/lintian/overrides RENAME tandem)
# The code of these libraries is part of the command.
foreach(package libboost1.74-dev libcapstone-dev libcli11-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION share/doc/tandem/third-party
          RENAME ${package} OPTIONAL)
endforeach()
install(DIRECTORY docs DESTINATION share/doc/tandem)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tandem project <maintainers@tandem.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "multi-variant execution environment")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs diversified replicas of an unmodified program as one, and stops them
when an exploit makes them differ.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/postinst
                                       ${PROJECT_SOURCE_DIR}/packaging/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, haproxy, prometheus")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
