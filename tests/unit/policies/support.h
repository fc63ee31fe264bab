// Helpers for the tests of policies and configs.
#pragma once

#include <gtest/gtest.h>
#include <stdlib.h>  // NOLINT(modernize-deprecated-headers): mkdtemp.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include "policies/reader.h"
#include "policies/vocabulary.h"

namespace tandem::policies {

class TempFolder {
 public:
  TempFolder() : path_(std::filesystem::temp_directory_path() / "tandem-test-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] std::string path(const std::string& name) const { return path_ + "/" + name; }

  std::string write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::ofstream(path(name), std::ios::binary) << text;
    return path(name);
  }

 private:
  std::string path_;
};

// The message of the BadInput that `action` throws.
template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "no error";
}

inline testing::AssertionResult says(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << part << "\" is not in:\n" << text;
}

inline Policy load(const std::string& reference) { return compile(read_policy(reference)); }
inline Policy from_text(const std::string& text) {
  return compile(read_policy_text(text, "p.yaml"));
}
// The first rule is on line 3.
inline Policy from_rules(const std::string& rules) {
  return from_text("version: 1\nrules:\n" + rules);
}

// `title` is "read" or "fcntl F_GETFL".
inline const broker::Row& row_named(const std::string& title) {
  for (const broker::Row& row : rows_of(title.substr(0, title.find(' ')))) {
    if (title_of(row) == title) return row;
  }
  throw std::runtime_error("no row " + title);
}

inline const broker::RowRoutes& routes_of(const Policy& policy, const std::string& title) {
  return policy.routes[index_of(row_named(title))];
}

inline broker::Route route_of(const Policy& policy, const std::string& title,
                              broker::FdKind kind = broker::FdKind::None) {
  return routes_of(policy, title).route(bit_of(kind));
}

// Equal in all but the name.
inline testing::AssertionResult same(const Policy& a, const Policy& b) {
  for (const broker::Row& row : broker::rows()) {
    const broker::RowRoutes& x = a.routes[index_of(row)];
    const broker::RowRoutes& y = b.routes[index_of(row)];
    if (x.by_kind != y.by_kind || x.temporal != y.temporal || x.error != y.error) {
      return testing::AssertionFailure() << "they differ on " << title_of(row);
    }
  }
  const auto settings = [](const Policy& p) {
    return std::array{p.lead.buffer_bytes,     p.lead.records,   p.lead.milliseconds,
                      p.temporal.threshold,    p.temporal.share, p.temporal.min_window_ms,
                      p.temporal.max_window_ms};
  };
  if (settings(a) == settings(b)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "they differ in their lead or temporal settings";
}

}  // namespace tandem::policies
