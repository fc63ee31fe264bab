// Names for the cases of a parameterised test, which GoogleTest limits to letters, digits and _.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <tuple>

namespace tandem::test {

inline std::string name_for(std::string word) {
  std::replace(word.begin(), word.end(), '-', '_');
  return word;
}

inline std::string name_for(int number) { return std::to_string(number); }

template <typename Case>
auto name_for(const Case& test_case) -> decltype(name_for(test_case.name)) {
  return name_for(test_case.name);
}

template <typename First, typename... Rest>
std::string name_for(const std::tuple<First, Rest...>& parts) {
  const auto join = [](const First& first, const Rest&... rest) {
    return (name_for(first) + ... + ("_" + name_for(rest)));
  };
  return std::apply(join, parts);
}

struct CaseName {
  template <typename Parameter>
  std::string operator()(const testing::TestParamInfo<Parameter>& info) const {
    return name_for(info.param);
  }
};

}  // namespace tandem::test
