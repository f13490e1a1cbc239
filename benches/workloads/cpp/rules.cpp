#include "rules.h"

#include <functional>
#include <string>

namespace {

struct Constant final : Rule {
  double value;
  explicit Constant(const Json &description) : value(description.get<double>()) {}
  double evaluate(const Json &) const override { return value; }
};

struct Field final : Rule {
  std::string name;
  explicit Field(const Json &description) : name(description.get<std::string>()) {}
  double evaluate(const Json &subject) const override {
    const Json &value = subject.at(name);
    return value.is_boolean() ? value.get<bool>() : value.get<double>();
  }
};

template <class Operation> struct Binary final : Rule {
  std::unique_ptr<Rule> left, right;
  explicit Binary(const Json &parts) : left(compile(parts[1])), right(compile(parts[2])) {}
  double evaluate(const Json &subject) const override {
    double first = left->evaluate(subject);
    return Operation()(first, right->evaluate(subject));
  }
};

struct Choice final : Rule {
  std::unique_ptr<Rule> condition, yes, no;
  explicit Choice(const Json &parts)
      : condition(compile(parts[1])), yes(compile(parts[2])), no(compile(parts[3])) {}
  double evaluate(const Json &subject) const override {
    return (condition->evaluate(subject) != 0 ? yes : no)->evaluate(subject);
  }
};

struct Sum final : Rule {
  std::string list;
  std::unique_ptr<Rule> term;
  explicit Sum(const Json &parts) : list(parts[1].get<std::string>()), term(compile(parts[2])) {}
  double evaluate(const Json &subject) const override {
    double total = 0;
    for (const Json &item : subject.at(list))
      total += term->evaluate(item);
    return total;
  }
};

struct Reject final : Rule {
  std::string reason;
  explicit Reject(const Json &parts) : reason(parts[1].get<std::string>()) {}
  double evaluate(const Json &) const override { throw Rejected(reason); }
};

} // namespace

std::unique_ptr<Rule> compile(const Json &description) {
  if (description.is_number())
    return std::make_unique<Constant>(description);
  if (description.is_string())
    return std::make_unique<Field>(description);
  const std::string &kind = description.at(0).get_ref<const std::string &>();
  if (kind == "+")
    return std::make_unique<Binary<std::plus<>>>(description);
  if (kind == "-")
    return std::make_unique<Binary<std::minus<>>>(description);
  if (kind == "*")
    return std::make_unique<Binary<std::multiplies<>>>(description);
  if (kind == "<")
    return std::make_unique<Binary<std::less<>>>(description);
  if (kind == "if")
    return std::make_unique<Choice>(description);
  if (kind == "sum")
    return std::make_unique<Sum>(description);
  if (kind == "reject")
    return std::make_unique<Reject>(description);
  throw std::invalid_argument("unknown rule " + kind);
}
