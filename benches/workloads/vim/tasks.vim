" Highlights, indents, rewrites and sorts source files, and prints a checksum.
" The arguments are `train`, `eval` or `unlike`, and the number of lines to take from each file.
let &runtimepath = 'package/runtime'
let $VIMRUNTIME = 'package/runtime'
let s:size = str2nr(argv(1))
let s:files = argv(0) ==# 'train'
      \ ? {'c': 'src/eval.c', 'vim': 'runtime/autoload/netrw.vim', 'sh': 'src/auto/configure'}
      \ : {'c': 'src/quickfix.c', 'vim': 'runtime/autoload/phpcomplete.vim', 'help': 'runtime/doc/options.txt'}
let s:sum = ''

function s:Note(text)
  let s:sum = sha256(s:sum .. a:text)
endfunction

function s:Highlight(language)
  execute 'runtime syntax/' .. a:language .. '.vim'
  let groups = {}
  for number in range(1, line('$') / 4)
    for column in range(1, col([number, '$']), 5)
      let name = '-' .. synIDattr(synID(number, column, 1), 'name')
      let groups[name] = get(groups, name, 0) + 1
    endfor
  endfor
  call s:Note(string(sort(items(groups))))
endfunction

function s:CountWords()
  let words = {}
  for line in getline(1, '$')
    for word in split(line, '\W\+')
      let words[word] = get(words, word, 0) + 1
    endfor
  endfor
  call s:Note(string(sort(items(words), {a, b -> a[1] == b[1] ? (a[0] <# b[0] ? -1 : 1) : b[1] - a[1]})))
endfunction

function s:Edit(language)
  " Indenting anything else as C would spend minutes in one search for unmatched brackets.
  if a:language ==# 'c'
    silent normal! gg=G
  endif
  silent! %substitute/\v<(\l+)_(\l)/\1\u\2/g
  silent! global/\d/normal! ^yiwA <<p
  silent sort i
  silent undo
  call s:Note(join(getline(1, '$')))
endfunction

" Formatting, JSON and floating point, none of which the other inputs have.
function s:Reflow()
  set textwidth=50
  silent normal! gggqGggg?Gggg~Ggg100J
  silent retab! 3
  silent %center
  let lines = getline(1, '$')
  for _ in range(12)
    let lines = json_decode(json_encode(reverse(lines)))
    call s:Note(string(map(copy(lines), 'sqrt(strchars(tr(v:val, "abc", "xyz")))')))
  endfor
  call s:Note(string(matchfuzzy(lines, 'ern')))
endfunction

for [s:language, s:file] in sort(items(s:files))
  enew!
  unlet! b:current_syntax
  call setline(1, readfile('package/' .. s:file, '', s:size))
  let &undolevels = &undolevels
  if argv(0) ==# 'unlike'
    call s:Reflow()
    continue
  endif
  call s:Highlight(s:language)
  call s:CountWords()
  call s:Edit(s:language)
endfor
call writefile([s:sum], '/dev/stdout', 'a')
qall!
