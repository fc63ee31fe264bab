#include "policies/path_globs.h"

#include <fnmatch.h>

#include <algorithm>
#include <deque>
#include <set>
#include <stdexcept>
#include <unordered_set>

namespace tandem::policies {
namespace {

constexpr size_t kMostStates = 20000;

// The length of the wildcard, the set or the byte that `name` starts with.
size_t first_part(std::string_view name) {
  if (name == "\\") throw std::invalid_argument("a backslash needs a character after it");
  if (name[0] != '[') return name[0] == '\\' ? 2 : 1;
  const size_t end = name.find(']', name.starts_with("[!") || name.starts_with("[^") ? 3 : 2);
  if (end == std::string_view::npos) throw std::invalid_argument("'[' lacks its ']'");
  if (name.substr(1, end).find("[:") != std::string_view::npos)
    throw std::invalid_argument("a set has no named classes; write a range such as [0-9]");
  return end + 1;
}

std::bitset<256> bytes_for(const std::string& part) {
  std::bitset<256> bytes;
  if (part[0] != '[' && part != "?" && part != "*")
    return bytes.set(static_cast<uint8_t>(part.back()));
  for (size_t byte = 1; byte < bytes.size(); ++byte) {
    const std::string name(1, static_cast<char>(byte));
    bytes[byte] = fnmatch(part.c_str(), name.c_str(), FNM_PATHNAME) == 0;
  }
  if (bytes.none()) throw std::invalid_argument("a set holds no character");
  return bytes;
}

}  // namespace

void PathGlobs::add(std::string_view pattern) {
  const Bytes slash = Bytes().set('/');
  starts_.push_back(steps_.size());
  while (pattern.size() > 1) {
    const std::string_view name = pattern.substr(1, pattern.find('/', 1) - 1);
    pattern.remove_prefix(name.size() + 1);
    if (name == "**") {
      steps_.insert(steps_.end(), {{slash, false, 2}, {Bytes().set(), true, 1}});
    } else {
      steps_.push_back({slash});
      add_name(name);
    }
  }
  steps_.emplace_back();
}

void PathGlobs::add_name(std::string_view name) {
  while (!name.empty()) {
    if (name.starts_with("**"))
      throw std::invalid_argument("'**' must be a whole name, as in /srv/**/*.pem");
    const std::string part(name.substr(0, first_part(name)));
    steps_.push_back({bytes_for(part), part == "*", static_cast<uint8_t>(part == "*")});
    name.remove_prefix(part.size());
  }
}

void PathGlobs::enter(uint32_t step, std::vector<uint32_t>& steps) const {
  for (steps.push_back(step); steps_[step].skips != 0;) steps.push_back(step += steps_[step].skips);
}

// The root has no name, so it reads as no text at all.
PathGlobs::Cursor PathGlobs::after(std::string_view path) const {
  Cursor cursor{this, {}};
  for (const uint32_t start : starts_) enter(start, cursor.steps);
  cursor.advance(path == "/" ? "" : path);
  return cursor;
}

void PathGlobs::Cursor::advance(std::string_view text) {
  const std::vector<Step>& all = globs->steps_;
  std::vector<uint32_t> next;
  for (size_t at = 0; at < text.size() && !steps.empty(); ++at) {
    next.clear();
    for (const uint32_t step : steps) {
      if (all[step].bytes[static_cast<uint8_t>(text[at])])
        globs->enter(all[step].repeats ? step : step + 1, next);
    }
    std::ranges::sort(next);
    next.erase(std::ranges::unique(next).begin(), next.end());
    // Once a pattern takes all that may follow, the others would only multiply the states.
    const auto takes_rest = std::ranges::find_if(
        next, [&all](uint32_t step) { return all[step].bytes[0] && all[step + 1].bytes.none(); });
    if (takes_rest != next.end()) next = {*takes_rest, *takes_rest + 1};
    steps.swap(next);
  }
}

std::vector<uint32_t> PathGlobs::Cursor::matches() const {
  std::vector<uint32_t> ends;
  std::ranges::copy_if(steps, std::back_inserter(ends),
                       [this](uint32_t step) { return globs->steps_[step].bytes.none(); });
  return ends;
}

// One byte for each group that the next steps cannot tell apart. Letters make the best examples.
std::string PathGlobs::distinct_bytes(const std::vector<Cursor>& cursors) {
  std::unordered_set<Bytes> sets;
  for (const Cursor& cursor : cursors) {
    for (const uint32_t step : cursor.steps) sets.insert(cursor.globs->steps_[step].bytes);
  }
  std::string bytes;
  Bytes left = Bytes().set().reset(0).reset('/');
  for (uint8_t byte = 'a'; left.any(); ++byte) {
    if (!left[byte]) continue;
    Bytes group = left;
    for (const Bytes& set : sets) group &= set[byte] ? set : ~set;
    left &= ~group;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::optional<std::vector<std::string>> PathGlobs::endings(const std::vector<Cursor>& cursors) {
  std::vector<std::string> examples;
  std::set<std::vector<std::vector<uint32_t>>> outcomes;
  std::set<std::pair<std::vector<Cursor>, bool>> seen;
  std::deque<std::pair<const std::vector<Cursor>*, std::string>> open{{&cursors, ""}};
  for (; !open.empty(); open.pop_front()) {
    const auto& [state, text] = open.front();
    std::string bytes = text.empty() ? "" : distinct_bytes(*state);
    if (!text.ends_with('/')) {
      bytes += '/';
      std::vector<std::vector<uint32_t>> outcome;
      for (const Cursor& cursor : *state) outcome.push_back(cursor.matches());
      if (outcomes.insert(outcome).second) examples.push_back(text);
    }
    for (const char byte : bytes) {
      std::vector<Cursor> next = *state;
      for (Cursor& cursor : next) cursor.advance({&byte, 1});
      const auto [entry, is_new] = seen.emplace(std::move(next), byte == '/');
      if (is_new) open.emplace_back(&entry->first, text + byte);
    }
    if (seen.size() > kMostStates) return std::nullopt;
  }
  return examples;
}

}  // namespace tandem::policies
