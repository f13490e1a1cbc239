// Prints a checksum of random operations on strings and streams. The argument is the seed. Sizes
// gather around the limits of the short-string buffers, and operands often overlap.
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <string>

static unsigned long state, sum;
static unsigned long below(unsigned long limit) {
    return (state = state * 6364136223846793005u + 1442695040888963407u) / (1ul << 33) % limit;
}
static size_t some_size() {
    static const size_t edges[] = {0, 1, 7, 15, 16, 22, 23, 30, 31, 64, 300};
    return edges[below(11)] + below(2);
}
static void note(unsigned long value) { sum = sum * 31 + value; }
static void note(const std::string &text) {
    for (char letter : text) note(letter);
    note(text.capacity()), note(text.c_str()[text.size()]);
}

static void edit(std::string &text, std::string &other) {
    size_t at = below(text.size() + 1), from = below(other.size() + 1), size = some_size();
    switch (below(14)) {
    case 0: text.append(other, from, size); break;
    case 1: text.append(size, char('a' + below(4))); break;
    case 2: text.insert(at, other.c_str() + from); break;
    case 3: text.replace(at, size, other, from, some_size()); break;
    case 4: text.erase(at, size); break;
    case 5: text = other; break;
    case 6: text.assign(other.c_str() + from); break;
    case 7: text.resize(size, ' '); break;
    case 8: text.reserve(text.size() + size); break;
    case 9: text.swap(other); break;
    case 10: text = other.substr(from, size) + "\n"; break;
    case 11: note(text.find(other.c_str() + from, at)), note(text.rfind('b', at)); break;
    case 12: note(text.compare(at, size, other) < 0), note(text.compare("aab") > 0); break;
    default: note(text.find_first_of("cd", at)), note(text.find_last_not_of(' '));
    }
    if (text.size() > 900) text.resize(9), text.shrink_to_fit();
}

static void stream(const std::string &text) {
    std::stringstream both;
    both.width(some_size()), both << (below(2) ? std::left : std::right) << text << ' ' << below(999);
    both.put('\n').write(text.data(), text.size()).flush();
    for (std::string line; std::getline(both, line);) note(line), note(both.peek()), note(both.get());
    note(both.rdstate()), both.clear(), note(both.str()), note(both.tellg());
}

#if __cpp_exceptions
struct Failing : std::streambuf {
    int overflow(int) override { throw std::runtime_error("full"); }
};

static void fail(std::string &text) {
    Failing buffer;
    std::ostream out(&buffer);
    out.exceptions(below(2) ? std::ios::badbit : std::ios::goodbit);
    try {
        switch (below(4)) {
        case 0: text.insert(text.size() + 1, "x"); break;
        case 1: text.reserve(text.max_size() + 1); break;
        case 2: text.append(text.max_size() - text.size() + 1, 'x'); break;
        default: out << "text", out.put('x');
        }
    } catch (const std::exception &error) {
        note(std::string(error.what()));
    }
    note(out.rdstate());
}
#else
static void fail(std::string &) {}
#endif

extern "C" int run(int seed) {
    state = seed;
    std::string texts[3];
    for (int round = 0; round < 20000; round++) {
        std::string &text = texts[below(3)];
        edit(text, texts[below(3)]);
        if (round % 4 == 0) stream(text);
        if (round % 8 == 0) fail(text);
        note(text.size()), note(text.empty() ? 0 : text.back());
    }
    for (const std::string &text : texts) note(text);
    return std::printf("%lu\n", sum) < 0;
}

#ifndef LIBRARY
int main(int count, char **words) { return run(count > 1 ? std::atoi(words[1]) : 0); }
#endif
