// An independent validator and the readers must judge the same documents alike.
#include <nlohmann/json.hpp>
#include <sstream>
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/formats/config/resolve.h"
#include "policies/schema.h"
#include "tests/unit/policies/support.h"

namespace tandem::config {
namespace {

using Json = nlohmann::json;
using Adapter = valijson::adapters::NlohmannJsonAdapter;
using Reader = std::function<void(const std::string&)>;

std::string committed(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(TANDEM_SOURCE_DIR "/schemas/" + name + ".schema.json").rdbuf();
  return text.str();
}

class Judges {
 public:
  Judges(const std::string& schema_text, Reader reader) : reader_(std::move(reader)) {
    const Json json = Json::parse(schema_text);
    valijson::SchemaParser().populateSchema(Adapter(json), schema_);
  }

  bool schema_accepts(const Json& document) {
    return validator_.validate(schema_, Adapter(document), nullptr);
  }
  // JSON is YAML.
  bool reader_accepts(const Json& document) {
    return policies::error_of([&] { reader_(document.dump()); }) == "no error";
  }
  void expect_agreement(const Json& document) {
    EXPECT_EQ(schema_accepts(document), reader_accepts(document)) << document;
  }

  // Damages each value in turn: gone, of another shape, or with one more key.
  void expect_agreement_around(const Json& document,
                               const Json::json_pointer& at = Json::json_pointer()) {
    if (at.empty()) {
      ASSERT_TRUE(schema_accepts(document) && reader_accepts(document));
    }
    for (const Json& other : {Json{{"odd", 1}}, Json::array({Json::array()}), Json()}) {
      Json damaged = document;
      damaged[at] = other;
      expect_agreement(damaged);
    }
    if (!document[at].is_structured()) return;
    for (const auto& child : document[at].items()) {
      expect_agreement_around(document, at / child.key());
      if (!document[at].is_object()) continue;
      Json damaged = document;
      damaged[at].erase(child.key());
      expect_agreement(damaged);
      damaged = document;
      damaged[at][child.key() + "x"] = child.value();
      expect_agreement(damaged);
    }
  }

  void expect_agreement_on(Json document, const std::string& pointer, const Json& values) {
    for (const Json& value : values) {
      document[Json::json_pointer(pointer)] = value;
      expect_agreement(document);
    }
  }

 private:
  valijson::Schema schema_;
  valijson::Validator validator_;
  Reader reader_;
};

TEST(Schemas, AreCurrent) {
  EXPECT_TRUE(committed("policy") == policies::policy_schema())
      << "run: build/bin/tandem schema policy > schemas/policy.schema.json";
  EXPECT_TRUE(committed("config") == config_schema())
      << "run: build/bin/tandem schema config > schemas/config.schema.json";
}

TEST(Schemas, AgreeWithThePolicyReader) {
  const Json policy = Json::parse(R"({
    "version": 1, "description": "x", "extends": "guarded",
    "rules": [{"calls": ["futex"], "operations": ["FUTEX_WAKE"], "route": "relaxed"},
              {"classes": "network", "kinds": ["socket"], "route": "deny", "errno": "EIO"},
              {"calls": "bind", "route": "deny"}],
    "lead": {"buffer": "1MiB", "records": 100, "time": "5ms"},
    "temporal": {"threshold": 5, "share": 0.5, "window": {"min": "1ms", "max": "1s"},
                 "exempt": [{"classes": ["write"], "kinds": "socket"}]}})");
  const Json schema = Json::parse(policies::policy_schema());
  Judges judges(policies::policy_schema(), policies::from_text);
  judges.expect_agreement_around(policy);
  judges.expect_agreement_on(policy, "/version", {0, 2});
  judges.expect_agreement_on(policy, "/rules/0/route", {"lockstep", "confirm", "deny", "fast"});
  judges.expect_agreement_on(policy, "/rules/1/errno", {"EWOULDBLOCK", "ENOTSUP", "eio", "", 5});
  judges.expect_agreement_on(policy, "/lead/records", {1, 2, 1 << 24, (1 << 24) + 1, 2.5});
  judges.expect_agreement_on(policy, "/lead/buffer", {1 << 20, 4096, "2 MiB", "2MB"});
  judges.expect_agreement_on(policy, "/lead/time", {"1.5s", "5", 5, "5 days"});
  judges.expect_agreement_on(policy, "/temporal/share", {0, 1, 0.01, "5%", "half"});
  judges.expect_agreement_on(policy, "/temporal", {"none", "off"});
  const Json denial =
      Json::parse(R"({"version": 1, "rules": [{"calls": "read", "route": "deny"}]})");
  for (const auto& [key, name] :
       {std::pair{"calls", "call"}, {"classes", "class"}, {"kinds", "kind"}}) {
    Json names = schema["definitions"][name]["enum"];
    names.push_back("odd");
    judges.expect_agreement_on(denial, std::string("/rules/0/") + key, names);
  }
}

TEST(Schemas, AgreeWithTheConfigReader) {
  const Json config = Json::parse(R"({
    "version": 1, "command": ["sleep", 1], "replicas": 3, "policy": "fast", "on_divergence": "audit",
    "layout": "shuffled", "window": 10, "fixed_code": "refuse",
    "threads": "serial", "events": "e", "stats": "s", "pid_file": "p",
    "rendezvous_timeout": "1s", "stall_timeout": "1m", "protection_keys": false,
    "detours": [{"symbol": "f", "replacement": "random-bytes", "buffer_arg": 2, "length_arg": 3,
                 "length_type": "size_t", "returns": 0}],
    "min_replicas": 1, "core_folder": ".", "processes": "linked", "restart": true,
    "restart_delay": "1s", "restart_limit": 3, "restart_window": "1m", "control": "c",
    "metrics": "127.0.0.1:9464", "syslog": "/dev/log", "payloads": "off", "ready": "listening",
    "reload_signal": "USR1", "addresses": "mask", "logs": ["*.txt"]})");
  // These go only with some of the others, which a schema does not say.
  const Json apart = Json::parse(R"([
    {"variant": ["a", {"program": "b", "arguments": ["-c"], "environment": {"A": "1"}}],
     "rules": "asan"},
    {"shared_files": ["*-shm"], "unchecked_files": "wal", "unreplicated": "/usr/bin/gcc"},
    {"heap": "diverse", "heap_quarantine": "1MiB", "heap_fences": true},
    {"contain_limit": 4, "ban": "10m", "ban_except": ["::1", "192.0.2.0/24"]},
    {"hook": ["tee", "alarm"], "hook_timeout": "1s"},
    {"ends_with": "daemon", "daemon_pid_file": "p", "setuid": true, "withhold": ["CAP_KILL"]},
    {"record": "r", "record_limit": "1GiB"},
    {"observer": ["true"], "observer_buffer": "64MiB", "observer_lag": "wait"}])");
  size_t keys = config.size();
  for (const Json& more : apart) keys += more.size();
  ASSERT_EQ(keys, Json::parse(config_schema())["properties"].size());
  policies::TempFolder folder;
  Judges judges(config_schema(), [&](const std::string& text) {
    resolve({.config_file = folder.write("c.yaml", text), .command = {"true"}});
  });
  judges.expect_agreement_around(config);
  for (Json more : apart) {
    more["version"] = 1;
    EXPECT_TRUE(judges.schema_accepts(more) && judges.reader_accepts(more)) << more;
  }
  judges.expect_agreement_on(config, "/replicas", {0, 1, 8, 9, "two"});
  judges.expect_agreement_on(config, "/on_divergence", {"stop", "failover", "halt"});
  judges.expect_agreement_on(config, "/protection_keys", {true, "on", "off", "maybe", 1});
  judges.expect_agreement_on(config, "/stall_timeout", {"500ms", 500, "soon"});
  judges.expect_agreement_on(config, "/events", {"", "/x"});
  judges.expect_agreement_on(config, "/detours/0/buffer_arg", {-1, 0, 5, 6});
}

}  // namespace
}  // namespace tandem::config
