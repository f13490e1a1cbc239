// Rules that check and price orders. They are described in JSON and run as a tree of objects.
#pragma once

#include <memory>
#include <stdexcept>

#include <nlohmann/json.hpp>

using Json = nlohmann::json;

struct Rejected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Rule {
  virtual ~Rule() = default;
  virtual double evaluate(const Json &subject) const = 0;
};

std::unique_ptr<Rule> compile(const Json &description);
