#include <utility>  // Asio 1.74 uses std::exchange without it.

#include "ghumvee/features/operations/metrics.h"

// clang-format off
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>
// clang-format on

namespace tandem::operations {
namespace {

namespace http = boost::beast::http;

std::string response_with(const Page& page, bool has_body = true) {
  http::response<http::empty_body> response;
  response.result(page.status);
  response.set(http::field::content_type, std::string(page.type));
  response.set(http::field::allow, "GET, HEAD");
  response.content_length(page.body.size());
  response.keep_alive(false);
  std::ostringstream header;
  header << response.base();
  return header.str() + (has_body ? page.body : "");
}

}  // namespace

std::optional<std::string> answer_http(std::string_view received,
                                       const std::function<Page(std::string_view)>& page_at) {
  http::request_parser<http::empty_body> parser;
  parser.header_limit(kMostHeaderBytes);
  boost::beast::error_code error;
  parser.put(boost::asio::buffer(received.data(), received.size()), error);
  if (error == http::error::need_more) return std::nullopt;
  if (error)
    return response_with({error == http::error::header_limit ? 431U : 400U, "bad request\n"});

  const http::verb method = parser.get().method();
  if (method != http::verb::get && method != http::verb::head)
    return response_with({405, "only GET and HEAD\n"});
  const std::string_view target(parser.get().target().data(), parser.get().target().size());
  return response_with(page_at(target.substr(0, target.find('?'))), method == http::verb::get);
}

}  // namespace tandem::operations
