// Instantiates what libstdc++ and libc++ declare as extern templates, as those libraries do.
#include <istream>
#include <ostream>
#include <sstream>
#include <string>

template class std::basic_string<char>;
template class std::basic_ios<char>;
template class std::basic_istream<char>;
template class std::basic_ostream<char>;
template class std::basic_streambuf<char>;
template class std::basic_stringbuf<char>;
#ifdef __GLIBCXX__
template std::ostream &std::__ostream_insert(std::ostream &, const char *, std::streamsize);
#endif
