#include "policies/schema.h"

#include <nlohmann/json.hpp>

#include "policies/definition.h"
#include "policies/presets.h"
#include "policies/reader.h"
#include "policies/vocabulary.h"

namespace tandem::policies {
namespace schema {
namespace {

constexpr const char* kNumber = "^[0-9]*[.]?[0-9]+ ?";

Json quantity(const std::string& units) {
  return {{"type", "string"}, {"pattern", kNumber + units}};
}

Json either(Json first, Json second) {
  return {{"anyOf", Json::array({std::move(first), std::move(second)})}};
}

Json reference(const std::string& definition) { return {{"$ref", "#/definitions/" + definition}}; }

Json one_or_more(const std::string& definition) {
  Json many = list(reference(definition));
  many["minItems"] = 1;
  return either(reference(definition), many);
}

Json selection(const Json& more_properties, const Names& required) {
  Json properties{
      {"calls", described("System calls, by name", one_or_more("call"))},
      {"classes", described("Whole classes of calls", one_or_more("class"))},
      {"operations", described("Only these operations of the calls", one_or_more("operation"))},
      {"kinds", described("Only on these kinds of descriptor", one_or_more("kind"))},
  };
  properties.update(more_properties);
  Json result = object(properties, required);
  result.update(
      either({{"required", Json::array({"calls"})}}, {{"required", Json::array({"classes"})}}));
  return result;
}

Json rule() {
  Names errors = errno_names();
  std::erase(errors, "");
  errors.insert(errors.end(), {"EWOULDBLOCK", "ENOTSUP"});
  return selection(
      {{"except",
        described("Not these calls, each perhaps with an operation", one_or_more("title"))},
       {"paths", described("Only opens and execs of these files", one_or_more("path"))},
       {"families", described("Only sockets of these families", one_or_more("family"))},
       {"types", described("Only sockets of these types", one_or_more("type"))},
       {"protection", described("Only memory with all of these bits", one_or_more("protection"))},
       {"route", described("Where the calls are checked", choice(rule_route_names()))},
       {"errno", described("What denied calls fail with; EPERM by default", choice(errors))}},
      {"route"});
}

Json lead() {
  return object({{"buffer", described("The size of the replication buffer, a power of two",
                                      either(integer(kBufferBytes), quantity("(KiB|MiB|GiB)$")))},
                 {"records", described("The greatest lead in records", integer(kLeadRecords))},
                 {"time", described("The greatest lead in time", duration())}},
                {});
}

Json temporal() {
  const Json share{{"type", "number"}, {"exclusiveMinimum", 0}, {"exclusiveMaximum", 1}};
  const Json window = object({{"min", duration()}, {"max", duration()}}, {"min", "max"});
  return object(
      {{"threshold", described("Approvals that earn an exemption", integer(kThresholds))},
       {"share", described("The chance that a call is relaxed", either(share, quantity("%$")))},
       {"window", described("The bounds of an exemption's random length", window)},
       {"exempt", described("The calls that can earn one", list(selection(Json::object(), {})))}},
      {"threshold", "share", "window", "exempt"});
}

Json vocabulary() {
  Names kinds = kind_names();
  kinds.push_back(kNonSocket);
  Names calls = call_names();
  Names operations = operation_names(broker::rows());
  std::ranges::sort(calls);
  std::ranges::sort(operations);
  return {{"class", choice(class_names())},
          {"kind", choice(kinds)},
          {"family", choice(socket_families().names())},
          {"type", choice(socket_types().names())},
          {"protection", choice(protections().names())},
          {"path", {{"type", "string"}, {"pattern", "^(/|[*][*](/|$))"}}},
          {"title", {{"type", "string"}, {"pattern", "^[a-z0-9_]+( .+)?$"}}},
          {"call", choice(calls)},
          {"operation", choice(operations)}};
}

}  // namespace

Json integer(yaml::Range<uint64_t> range) {
  return {{"type", "integer"}, {"minimum", range.min}, {"maximum", range.max}};
}

Json text() { return {{"type", "string"}, {"minLength", 1}}; }

Json choice(const Names& names) { return {{"enum", names}}; }

Json duration() { return quantity("(ms|s|m|h)$"); }

Json policy_reference() { return either(choice(preset_names()), text()); }

Json list(Json items) { return {{"type", "array"}, {"items", std::move(items)}}; }

Json object(Json properties, const Names& required) {
  Json result{
      {"type", "object"}, {"additionalProperties", false}, {"properties", std::move(properties)}};
  if (!required.empty()) result["required"] = required;
  return result;
}

Json described(std::string_view description, const Json& value) {
  Json result{{"description", description}};
  result.update(value);
  return result;
}

std::string document(std::string_view title, const Json& properties, const Json& definitions) {
  Json all{{"version", described("The version of this format", {{"const", yaml::kFormatVersion}})}};
  all.update(properties);
  Json result{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", title}};
  result.update(object(all, {"version"}));
  if (!definitions.empty()) result["definitions"] = definitions;
  return result.dump(2) + "\n";
}

}  // namespace schema

std::string policy_schema() {
  using namespace schema;  // NOLINT(google-build-using-namespace): it reads as the document.
  return document(
      "tandem policy",
      {{"description", described("What the policy is for", {{"type", "string"}})},
       {"extends", described("A preset, or a file relative to this one", policy_reference())},
       {"rules", described("The last rule that matches wins; the default is lockstep",
                           either(list(rule()), {{"type", "null"}}))},
       {"lead", described("How far the leader may run ahead of the followers", lead())},
       {"temporal",
        described("Random exemptions from lockstep", either(temporal(), choice({"none"})))}},
      vocabulary());
}

}  // namespace tandem::policies
