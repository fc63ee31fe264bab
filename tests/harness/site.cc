#include "tests/harness/site.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

namespace tandem::test {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr const char* kConnections = "8";

std::string numbered_page(std::string_view word) {
  std::string page;
  while (page.size() < kPageBytes) page += fmt::format("<p>{} {}</p>\n", word, page.size());
  return page.substr(0, kPageBytes);
}

std::string load_seconds() { return std::to_string(load_time().count()); }

// A client's last line sums up its run.
void expect_clean_load(const Command& client) {
  const auto run = Tandem::native().time_limit(load_time() + 30s).run(client);
  ASSERT_EQ(run.status, 0) << run;
  const auto summary = nlohmann::json::parse(run.out.substr(run.out.rfind('{')));
  EXPECT_GT(summary.at("requests").get<long>(), 0) << run;
  EXPECT_EQ(summary.at("failed").get<long>(), 0) << run;
}

}  // namespace

Site::Site()
    : values_{{"DIR", folder_.path()},
              {"PORT", port_.text()},
              {"SITE", "old"},
              {"IF_ROOT", geteuid() == 0 ? "" : "#"}} {
  folder_.write("old/index.html", numbered_page("old"));
  folder_.write("new/index.html", numbered_page("new"));
}

std::string Site::configure(const std::string& name) {
  config_name_ = name;
  std::string text = read_file(source_file("tests/servers/" + name));
  for (const auto& [key, value] : values_) {
    const std::string mark = "@" + key + "@";
    for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at)) {
      text.replace(at, mark.size(), value);
    }
  }
  return folder_.write(name, text);
}

void Site::reconfigure() {
  define("SITE", "new");
  configure(config_name_);
}

void Site::use_tls() {
  scheme_ = "https";
  const auto run = Tandem::native().in(folder_).run(
      shell("openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem "
            "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"));
  ASSERT_EQ(run.status, 0) << run;
}

void Site::await_server(Background& server) const {
  server.await("the server to listen", [this] { return port_.is_listening(); });
}

std::string Site::fetch(const Command& options) const {
  Command curl{"curl", "--silent", "--show-error", "--max-time", "10", url()};
  if (scheme_ == "https") curl.insert(curl.end(), {"--cacert", folder_ / "cert.pem"});
  curl.insert(curl.end(), options.begin(), options.end());
  const auto run = Tandem::native().run(curl);
  return run.out + run.err;
}

void Site::load_http() const {
  expect_clean_load({"wrk", "-t1", "-c", kConnections, "-d", load_seconds(), "--timeout", "10",
                     "-s", source_file("benchmarks/http_load.lua"), url(), "--",
                     folder_ / page_path()});
}

void Site::load(const std::string& protocol) const {
  expect_clean_load(
      {built_file("bin/request_load"), protocol, port_.text(), kConnections, load_seconds()});
}

std::string Site::url() const { return fmt::format("{}://127.0.0.1:{}/", scheme_, port_.number()); }

}  // namespace tandem::test
