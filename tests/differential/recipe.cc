#include "tests/differential/recipe.h"

#include <unistd.h>

#include <algorithm>
#include <sstream>

namespace tandem::differential {
namespace {

bool names(const std::string& list, const broker::Row& row) {
  std::istringstream words(list);
  for (std::string word; words >> word;) {
    if (word == row.name || word == row.operation ||
        word == std::string(row.name) + '/' + row.operation)
      return true;
  }
  return false;
}

struct Skip {
  const char* rows;
  const char* reason;
};

constexpr std::array kSkips{
    Skip{"clock_settime settimeofday sethostname setdomainname syslog acct swapon swapoff vhangup "
         "TIOCSETD sync syncfs",
         "it acts on the whole machine"},
    Skip{"SIOCSIFFLAGS SIOCSIFADDR SIOCSIFDSTADDR SIOCSIFBRDADDR SIOCSIFNETMASK SIOCSIFMTU "
         "SIOCSIFTXQLEN SIOCSARP SIOCDARP TUNSETIFF TUNSETPERSIST TUNSETOWNER TUNSETGROUP "
         "TUNSETOFFLOAD",
         "it changes network interfaces"},
    Skip{"setpriority/PRIO_USER ioprio_set/IOPRIO_WHO_USER",
         "it acts on all of a user's processes"},
    Skip{"rt_sigreturn", "it needs a signal frame; each handler of the tester makes it"},
    Skip{"PR_GET_SECCOMP", "it shows tandem's filter"},
};

}  // namespace

std::string name_of(const broker::Row& row) {
  return *row.operation == '\0' ? row.name : std::string(row.name) + '/' + row.operation;
}

const char* reason_to_skip(const broker::Row& row) {
  if (row.runs == broker::Runs::Never) return "tandem refuses it";
  if (!is_kernels(row)) return "no kernel knows it";
  const auto* skip =
      std::ranges::find_if(kSkips, [&row](const Skip& each) { return names(each.rows, row); });
  return skip == kSkips.end() ? nullptr : skip->reason;
}

Recipe recipe_for(const broker::Row& row) {
  static const std::array kTopics{file_recipes(), socket_recipes(), process_recipes()};
  Recipe merged;
  for (const std::vector<Recipe>& topic : kTopics) {
    for (const Recipe& recipe : topic) {
      if (!names(recipe.rows, row)) continue;
      if (recipe.settle) merged.settle = recipe.settle;
      for (size_t at = 0; at < broker::kMaxArgs; ++at) {
        const Hint& hint = recipe.hints.at(at);
        if (hint.number || hint.content || hint.tidy || !hint.admits_junk)
          merged.hints.at(at) = hint;
      }
    }
  }
  return merged;
}

Hint usually(std::vector<int64_t> numbers) {
  return {
      .number = [numbers = std::move(numbers)](Draft& draft) { return draft.dice.pick(numbers); }};
}

Hint only(std::vector<int64_t> numbers) { return drawn(usually(std::move(numbers)).number); }

Hint drawn(std::function<uint64_t(Draft&)> number) { return {std::move(number), false}; }

Hint strings(std::vector<std::string> texts) {
  return {.content = [texts = std::move(texts)](Draft& draft) {
    return draft.dice.pick(texts) + '\0';
  }};
}

Hint varying(size_t word_bytes) {
  return kAny.tidied([word_bytes](const Written& output) {
    for (size_t at = 0; at < output.bytes.size(); at += word_bytes) output.blur(at, word_bytes);
  });
}

Hint varying_at(std::vector<std::pair<size_t, size_t>> fields) {
  return kAny.tidied([fields = std::move(fields)](const Written& output) {
    for (const auto& [offset, size] : fields) output.blur(offset, size);
  });
}

void forget_if_failed(const Written& output) {
  if (output.result < 0) output.forget(0);
}

Hint no_time() { return one_of<timespec>({{}, {}, {}, {}, {0, -1}, {-1, 0}}); }

Hint own_pid() {
  constexpr int64_t kNobody = 0x3fff'fff0;
  return drawn([](Draft& draft) { return draft.dice.pick({0, 0, getpid(), getpid(), kNobody}); });
}

Hint several(Hint element, size_t most) {
  element.content = [one = element.content, most](Draft& draft) {
    std::string all;
    for (size_t left = 1 + draft.dice.below(most); left > 0; --left) all += one(draft);
    return all;
  };
  return element;
}

}  // namespace tandem::differential
