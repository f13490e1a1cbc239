// An order service: parses requests, some of them broken, applies rules and writes replies.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "rules.h"
#include "workload.h"

static const char training_rules[] = R"({
  "total": ["sum", "items", ["*", "price", "count"]],
  "weight": ["sum", "items", ["+", 0.1, ["*", "count", ["if", "fragile", 1.5, 1]]]],
  "limit": ["if", ["<", ["sum", "items", "count"], 40], 1, ["reject", "too many items"]]
})";

static const char evaluation_rules[] = R"({
  "total": ["sum", "items", ["*", "count", ["if", ["<", "count", 5], "price", ["-", "price", 1]]]],
  "tax": ["*", 0.2, ["sum", "items", ["*", "price", "count"]]],
  "postage": ["if", "express", ["+", 5, ["sum", "items", "fragile"]], 3],
  "limit": ["if", ["<", ["sum", "items", "price"], 900], 1, ["reject", "too dear"]]
})";

class Customers {
  uint64_t state;
  unsigned most_items;

  std::string words(unsigned count, unsigned vocabulary) {
    std::string text;
    for (char word[32]; count--; text += count ? " " : "")
      text.append(word, spell(random_skewed(&state, vocabulary), word));
    return text;
  }

  Json item() {
    Json item = {{"name", words(2, 4000)}, {"fragile", random_below(&state, 6) == 0}};
    item["price"] = random_skewed(&state, 30000) / 100.0;
    if (random_below(&state, 500))
      item["count"] = 1 + random_skewed(&state, 12);
    return item;
  }

public:
  explicit Customers(Input input) : state(input.training + 1), most_items(input.training ? 9 : 12) {}

  std::string request(unsigned id) {
    Json order = {{"id", id}, {"city", words(1, 60)}, {"express", id % 3 == 0}, {"coupon", nullptr}};
    for (unsigned count = 1 + random_below(&state, most_items); count; count--)
      order["items"].push_back(item());
    if (id % 4 == 0)
      order["note"] = words(8, 900) + "\n\"caf\u00e9\" \u2713";
    std::string text = order.dump(id % 5 ? -1 : 2, ' ', id % 8 == 0);
    if (random_below(&state, 80) == 0)
      text.resize(text.size() / 2);
    return text;
  }
};

class Service {
  std::vector<std::pair<std::string, std::unique_ptr<Rule>>> rules;
  std::map<std::string, std::vector<double>> totals_by_city;

  Json answer(const Json &order) {
    Json reply = {{"id", order.at("id")}};
    for (const auto &[name, rule] : rules)
      reply[name] = rule->evaluate(order);
    totals_by_city[order.at("city").get<std::string>()].push_back(reply["total"].get<double>());
    if (order.contains("note"))
      reply["copy"] = order;
    return reply;
  }

public:
  explicit Service(const Json &descriptions) {
    for (const auto &entry : descriptions.items())
      rules.emplace_back(entry.key(), compile(entry.value()));
  }

  Json handle(const std::string &request) {
    try {
      return answer(Json::parse(request));
    } catch (const Rejected &rejection) {
      return {{"rejected", rejection.what()}};
    } catch (const Json::exception &error) {
      return {{"error", error.id}};
    }
  }

  Json medians() {
    Json report;
    for (auto &[city, totals] : totals_by_city) {
      std::sort(totals.begin(), totals.end());
      report[city] = totals[totals.size() / 2];
    }
    return report;
  }
};

// Binary formats and patches, which the service itself does not use.
static size_t convert(const std::string &request, Json &previous) {
  if (!Json::accept(request))
    return 0;
  Json order = Json::from_msgpack(Json::to_msgpack(Json::from_cbor(Json::to_cbor(Json::parse(request)))));
  Json changes = Json::diff(previous, order);
  previous = order;
  return changes.size() + order.flatten().size();
}

int main(int argc, char **argv) {
  Input input = read_input(argc, argv);
  Customers customers(input);
  uint64_t checksum = 0;
  Json previous;
  for (unsigned id = 0; input.unlike && id < input.size * 100; id++)
    checksum = mix(checksum, convert(customers.request(id), previous));
  for (unsigned day = 0; !input.unlike && day < input.size; day++) {
    Service service(Json::parse(input.training ? training_rules : evaluation_rules));
    for (unsigned id = 0; id < 400; id++)
      checksum = mix(checksum, service.handle(customers.request(day * 400 + id)).dump().size());
    for (char letter : service.medians().dump())
      checksum = mix(checksum, static_cast<unsigned char>(letter));
  }
  print_checksum(checksum);
}
