// A server's folder, port and config, and the clients that talk to it.
#pragma once

#include <map>
#include <string>

#include "tests/harness/loopback.h"
#include "tests/harness/tandem.h"

namespace tandem::test {

// The folders old/ and new/ each hold an index.html. A config serves old/ until it is reloaded.
class Site {
 public:
  Site();

  [[nodiscard]] const Scratch& folder() const { return folder_; }
  [[nodiscard]] const Port& port() const { return port_; }
  [[nodiscard]] std::string page() const { return folder_.read(page_path()); }

  // Gives @NAME@ a value in configs.
  void define(const std::string& name, const std::string& value) { values_[name] = value; }
  // Fills in a config of tests/servers/, and returns the path of the result.
  std::string configure(const std::string& name);
  // Rewrites that config to serve the other page.
  void reconfigure();
  // Makes cert.pem and key.pem, and has clients use TLS.
  void use_tls();

  // Returns when the server listens.
  void await_server(Background& server) const;
  // The body of the page, by curl with these options.
  [[nodiscard]] std::string fetch(const Command& options = {}) const;

  // Both keep clients busy for `load_time()`. The test fails unless every reply is right.
  void load_http() const;
  void load(const std::string& protocol) const;

 private:
  [[nodiscard]] std::string page_path() const { return values_.at("SITE") + "/index.html"; }
  [[nodiscard]] std::string url() const;

  Scratch folder_;
  Port port_;
  std::map<std::string, std::string> values_;
  std::string config_name_;
  std::string scheme_ = "http";
};

}  // namespace tandem::test
