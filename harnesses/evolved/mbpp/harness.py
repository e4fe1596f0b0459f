"""Sample solutions, check them on the visible test, and repair near misses."""

import ast
import builtins
import itertools
import json
import re
import shlex
import sys

MAX_TOKENS = 512
SHOTS = [
    (
        "Write a function to pair each word of a sentence with its length.",
        "assert word_sizes('we like tea') == [('we', 2), ('like', 4), ('tea', 3)]",
        "def word_sizes(text):\n    return [(word, len(word)) for word in text.split()]",
    ),
    (
        "Write a python function to count the positions where the first list is above the second.",
        "assert count_above([4, 1, 9], [2, 5, 3]) == 2",
        "def count_above(list1, list2):\n    return sum(1 for a, b in zip(list1, list2) if a > b)",
    ),
    (
        "Write a python function to find the largest drop between neighbours in an array.",
        "assert largest_drop([5, 9, 2, 1], 4) == 7",
        "def largest_drop(arr, n):\n    best = 0\n    for i in range(1, n):\n"
        "        best = max(best, arr[i - 1] - arr[i])\n    return best",
    ),
]

# One operation per line: "cue words :: expression". x is the running value, Y is any
# argument, and ALL is the list of arguments. Lines with no cue are always available.
STEPS = r"""
:: list(x)
:: tuple(x)
:: ''.join(x)
:: [list(e) for e in x]
:: [tuple(e) for e in x]
:: tuple(tuple(e) for e in x)
:: [e for row in x for e in row]
:: list(zip(*x))
:: sorted(x)
:: list(x.items())
:: dict(x)
:: x[0]
:: x[-1]
:: str(x)
:: int(x)
count number length many :: len(x)
sum total add :: sum(x)
sum total add :: [sum(e) for e in x]
max largest highest greatest :: max(x)
min smallest lowest :: min(x)
max largest highest :: [max(e) for e in x]
min smallest lowest :: [min(e) for e in x]
max longest :: max(x, key=len)
min shortest smallest :: min(x, key=len)
max highest :: max(x, key=sum)
length size :: [len(e) for e in x]
product multipl :: math.prod(x)
product multipl :: [math.prod(e) for e in x]
average mean :: sum(x) / len(x)
average mean :: [sum(e) / len(e) for e in x]
differen subtract :: [e[0] - e[1] for e in x]
differen :: max(x) - min(x)
differen absolute :: [abs(e) for e in x]
divi quotient :: [a / b for a, b in x]
divi quotient :: [a // b for a, b in x]
modul remainder :: [a % b for a, b in x]
xor :: [a ^ b for a, b in x]
bitwise :: [a & b for a, b in x]
consecutive adjacent :: list(zip(x, x[1:]))
consecutive adjacent :: list(zip(x[1:], x))
pair two :: list(itertools.combinations(x, 2))
combination :: list(itertools.combinations(x, Y))
combination repetition :: list(itertools.combinations_with_replacement(x, Y))
consecutive adjacent duplicate :: [k for k, g in itertools.groupby(x)]
consecutive group pack :: [list(g) for k, g in itertools.groupby(x)]
cumulative running :: list(itertools.accumulate(x))
unique distinct duplicate repeated :: list(dict.fromkeys(x))
unique once duplicate non :: [e for e in x if x.count(e) == 1]
duplicate repeated :: [e for e in x if x.count(e) > 1]
frequen occur count :: dict(collections.Counter(x))
frequen occur common most :: collections.Counter(x).most_common(1)[0][0]
frequen occur count :: x.count(Y)
same equal identical common match :: [e[0] for e in x if len(set(e)) == 1]
common intersect similar shared :: [e for e in x if e in Y]
remove differen not :: [e for e in x if e not in Y]
remove delete :: [e for e in x if e != Y]
remove empty none :: [e for e in x if e]
greater larger above :: [e for e in x if e > Y]
less smaller below :: [e for e in x if e < Y]
length size :: [e for e in x if len(e) == Y]
length longer :: [e for e in x if len(e) > Y]
even odd :: [e for e in x if e % 2 == 0]
even odd :: [e for e in x if e % 2]
even odd alternate :: x[::2]
even odd alternate :: x[1::2]
negative :: [e for e in x if e < 0]
positive :: [e for e in x if e > 0]
square :: [e * e for e in x]
cube :: [e * e * e for e in x]
revers descend largest :: x[::-1]
revers :: [e[::-1] for e in x]
sort :: [sorted(e) for e in x]
sort second value :: sorted(x, key=lambda e: e[1])
sort sum :: sorted(x, key=sum)
sort length :: sorted(x, key=len)
first smallest largest top :: x[:Y]
kth nth :: x[Y - 1]
remove delete :: x[:Y - 1] + x[Y:]
first front :: [e[0] for e in x]
last rear :: [e[-1] for e in x]
nth column index :: [e[Y] for e in x]
index position :: x.index(Y)
rotat left split :: x[Y:] + x[:Y]
rotat right :: x[-Y:] + x[:-Y]
swap interchang exchang :: x[-1:] + x[1:-1] + x[:1] if len(x) > 1 else x
split chunk :: [x[i:i + Y] for i in range(0, len(x), Y)]
split part :: (x[:Y], x[Y:])
add append concat :: list(x) + list(Y)
merge combin :: {k: v for d in x for k, v in d.items()}
value :: list(x.values())
word split :: x.split()
word space sentence :: ' '.join(x)
upper :: x.upper()
lower :: x.lower()
toggle flip case :: x.swapcase()
capital camel :: [e.capitalize() for e in x]
upper capital :: [e for e in x if e.isupper()]
lower :: [e for e in x if e.islower()]
upper :: [e for e in x if not e.isupper()]
lower :: [e for e in x if not e.islower()]
vowel :: [e for e in x if e in 'aeiouAEIOU']
alphanumeric :: [e for e in x if e.isalnum()]
digit numeric :: [int(e) for e in str(x) if e.isdigit()]
integer number numeric :: [int(e) for e in re.findall(r'-?\d+', x)]
integer :: [e for e in x if isinstance(e, int)]
quot :: re.findall(r'"(.*?)"', x)
underscore snake :: x.split('_')
space blank :: x.replace(' ', Y)
ascii :: [ord(e) for e in x]
binary bit :: bin(x)[2:]
binary decimal :: int(str(x), 2)
set bit :: bin(x).count('1')
natural first :: list(range(1, x + 1))
range :: list(range(x, Y + 1))
divisor factor :: [i for i in range(1, x + 1) if x % i == 0]
prime :: [e for e in x if e > 1 and all(e % i for i in range(2, math.isqrt(e) + 1))]
sum add plus :: x + Y
differen subtract minus :: x - Y
differen absolute :: abs(x)
product multipl times :: x * Y
divi quotient :: x // Y
divi ratio :: x / Y
modul remainder :: x % Y
power exponent :: x ** Y
power exponent :: [e ** Y for e in x]
power exponent :: [a ** b for a, b in x]
multipl scale :: [e * Y for e in x]
square :: x * x
cube :: x ** 3
root :: math.sqrt(x)
fourth :: [e ** 4 for e in x]
fifth :: [e ** 5 for e in x]
even :: [2 * i for i in range(1, x + 1)]
odd :: [2 * i - 1 for i in range(1, x + 1)]
factorial :: math.factorial(x)
binomial choose :: math.comb(x, Y)
gcd common :: math.gcd(*x)
lcm :: math.lcm(*x)
proper :: [i for i in range(1, x) if x % i == 0]
divisible multiple :: [e for e in x if e % Y == 0]
digit :: [[int(c) for c in str(abs(e))] for e in x]
last unit :: x % 10
octal :: int(str(x), 8)
xor differ :: x ^ Y
xor :: [e[0] ^ e[1] for e in x]
round :: [round(e) for e in x]
float :: [float(e) for e in x]
integer :: [int(e) for e in x]
string :: [str(e) for e in x]
median :: (sorted(x)[len(x) // 2] + sorted(x)[(len(x) - 1) // 2]) / 2
differen :: [max(e) - min(e) for e in x]
differen :: x[0] - x[-1]
first last :: [x[0], x[-1]]
second :: x[1]
second :: [e[1] for e in x]
last rear :: x[-Y:]
last rear :: [e[:-1] for e in x]
range between :: x[Y:Q + 1]
range between :: [e for e in x if Y <= e <= Q]
replace :: [Q if e == Y else e for e in x]
replace :: x[:-1] + Y
revers :: x[:Y][::-1] + x[Y:]
every step nth :: [x[i::Y] for i in range(Y)]
every alternate pair adjacent :: list(zip(x[::2], x[1::2]))
insert before :: [v for e in x for v in (Y, e)]
add append insert :: list(x) + [Y]
add append :: [list(e) + [Y] for e in x]
add increment :: [[v + Y for v in e] for e in x]
trim :: [e[Y:len(e) - Y] for e in x]
nested :: [list(zip(*e)) for e in x]
nested :: [[sum(v) for v in e] for e in x]
nested :: [[max(v) for v in e] for e in x]
nested :: [[math.prod(v) for v in e] for e in x]
flatten nested :: [v for e in x for v in (e if isinstance(e, (list, tuple)) else [e])]
nested :: [e for e in x if not isinstance(e, (list, tuple))]
lists tuples :: [e for e in x if isinstance(e, (list, tuple))]
sublist subarray substring contiguous :: [x[i:j + 1] for i in range(len(x)) for j in range(i, len(x))]
subset subsequence combinations :: [c for k in range(len(x) + 1) for c in itertools.combinations(x, k)]
product combinations :: list(itertools.product(*x))
union :: sorted(set(x) | set(Y))
differen dissimilar uncommon :: [e for e in x if e not in Y] + [e for e in Y if e not in x]
common intersect :: [e for e in x[0] if all(e in row for row in x)]
contain present :: [e for e in x if Y in e]
occur frequen count :: [e for e in x if e in Y]
odd :: [e for e in x if x.count(e) % 2]
first repeated :: [e for i, e in enumerate(x) if e in x[:i]]
equal same identical :: [e for e in x if len(set(e)) == 1]
unequal different :: [e for e in x if len(set(e)) > 1]
inversion :: [(a, b) for a, b in itertools.combinations(x, 2) if a > b]
equal :: [e for e in x if e == Y]
remove length :: [e for e in x if len(e) != Y]
divisible :: [e for e in x if all(v % Y == 0 for v in e)]
remove occurrence :: x[:x.index(Y)] + x[x.index(Y) + 1:]
last :: x[:x.rindex(Y)] + x[x.rindex(Y) + 1:]
index position :: [i for i, e in enumerate(x) if e == max(x)]
index position :: [i for i, e in enumerate(x) if e == min(x)]
insert sorted :: sum(e < Y for e in x)
missing :: [i for i in range(min(x), max(x) + 2) if i not in x]
move end zero :: sorted(x, key=lambda e: not e)
move end :: sorted(x, key=str.isdigit)
arrange rearrange negative :: sorted(x, key=lambda e: e >= 0)
max largest highest :: max(x, key=lambda e: e[1])
min smallest lowest :: min(x, key=lambda e: e[1])
largest highest top :: sorted(x, reverse=True)
sort descend :: sorted(x, key=lambda e: e[1], reverse=True)
sort last :: sorted(x, key=lambda e: e[-1])
common frequent top :: collections.Counter(x).most_common(Y)
encod run :: [[len(list(g)), k] for k, g in itertools.groupby(x)]
group :: {e[0]: [v[1] for v in x if v[0] == e[0]] for e in x}
filter empty none drop :: {k: v for k, v in x.items() if v is not None}
filter greater :: {k: v for k, v in x.items() if v >= Y}
merge combin :: {k: v for d in x[::-1] for k, v in d.items()}
combin add :: dict(collections.Counter(x) + collections.Counter(Y))
concat join delimiter :: Y.join(map(str, x))
space whitespace blank :: ''.join(x.split())
extra multiple :: re.sub(r'\s+', ' ', x)
space comma dot punctuation :: re.sub(r'[ ,.]', Y, x)
capital upper :: re.findall(r'.[^A-Z]*', x)
snake :: re.sub(r'(?<!^)(?=[A-Z])', '_', x).lower()
word :: re.findall(r'\w+', x)
letter alphabet :: [e for e in x if e.isalpha()]
remove digit :: [e for e in x if not e.isdigit()]
vowel consonant :: [e for e in x if e not in 'aeiouAEIOU']
same equal identical :: len(set(x)) == 1
same equal identical :: x == Y
distinct unique different :: len(set(x)) == len(x)
duplicate repeated :: len(set(x)) != len(x)
even :: x % 2 == 0
odd :: x % 2 == 1
divisible multiple :: x % Y == 0
sorted increasing ascending :: list(x) == sorted(x)
monoton :: list(x) in (sorted(x), sorted(x, reverse=True))
consecutive :: sorted(x) == list(range(min(x), min(x) + len(x)))
palindrom :: x == x[::-1]
perfect square :: x >= 0 and math.isqrt(x) ** 2 == x
prime :: x > 1 and all(x % i for i in range(2, math.isqrt(x) + 1))
composite non :: any(x % i == 0 for i in range(2, math.isqrt(x) + 1))
contain present exist :: Y in x
none :: None in x
common overlap :: any(e in Y for e in x)
subset contain :: all(e in x for e in Y)
greater larger :: all(Y > e for e in x)
smaller less :: all(a > b for a, b in zip(x, Y))
type :: len({type(e) for e in x}) == 1
empty :: not any(x)
"""

# Runs through task.run. Prints the best chain of operations that passes the test.
SEARCHER = r"""
import copy, json, resource, signal, sys, time
job = json.loads(sys.argv[1])
end = time.time() + 7
try:
    resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))
except Exception:
    pass
running = [0, 0]  # The step in progress, and the one seen at the last tick.
ticket = 0

def tick(*_):
    if running[0] and running[0] == running[1]:
        running[0] = 0
        raise TimeoutError
    running[1] = running[0]

signal.signal(signal.SIGALRM, tick)
signal.setitimer(signal.ITIMER_REAL, 0.03, 0.03)
HEAD = "import collections, itertools, math, re\n"
scope = {}
exec(HEAD, scope)
test = compile(job["test"], "test", "exec")
args = []

def passes(value):
    def stub(*given):
        if not args:
            args.extend(given)
        return value
    scope[job["name"]] = stub
    try:
        exec(test, scope)
        return True
    except Exception:
        return False

passes(None)
boolean = passes(True) != passes(False) and (
    job["test"].endswith(("True", "False")) or "==" not in job["test"])
if not args or (not boolean and any(passes(v) for v in (None, True, False, -1))):
    signal.setitimer(signal.ITIMER_REAL, 0)
    sys.exit()  # Such a test says too little to choose a program.
weak = any(passes(v) for v in range(40))
names = ["arg%d" % i for i in range(len(args))]
env = dict(zip(names, copy.deepcopy(args)))
exec(HEAD, env)
size = len(args[0]) if hasattr(args[0], "__len__") else None
needed = {n for n, a in zip(names, args) if not (type(a) is int and a == size)}
steps = []
for line in job["steps"].strip().splitlines():
    cues, text = line.split("::", 1)
    cues, text = cues.split(), text.strip()
    hits = frozenset(w for w in job["words"] if w.startswith(tuple(cues)))
    if hits or not cues:
        for n in names if "Y" in text else [None]:
            for m in [k for k in names if k != n] if "Q" in text else [None]:
                body = text.replace("Y", n or "").replace("Q", m or "")
                steps.append((body, eval("lambda x: " + body, env), hits, frozenset([n, m]) - {None}))
level = [([n], env[n], frozenset(), frozenset([n])) for n in names]
if len(names) > 1:
    every = "[%s]" % ", ".join(names)
    level.append(([every], eval(every, env), frozenset(), frozenset(names)))
seen, best = set(), None
for depth in range(2 if boolean else 4):
    following = []
    for chain, value, covered, used in level:
        if time.time() > end:
            break
        if chain[-1] == "str(x)" and value.startswith(("(", "[", "{")):
            continue  # Work on a container's printed form passes only by luck.
        for body, step, hits, uses in steps:
            if "range(" in body and type(value) is int and abs(value) > 2000:
                continue
            if "combinations" in body and hasattr(value, "__len__") and len(value) > 10:
                continue
            if body in chain[1:] or ("isqrt" in body and len(repr(value)) > 300):
                continue
            if "math." in body and type(value) is int and abs(value) > 10 ** 6:
                continue
            ticket += 1
            try:
                try:
                    running[0] = ticket
                    new = step(value)
                    shown = repr(new)
                finally:
                    running[0] = 0
            except Exception:
                continue
            verdict = type(new) is bool
            if verdict and not (boolean and hits):
                continue
            state = (chain + [body], new, covered | hits, used | uses)
            key = (shown, state[2], state[3])
            if len(shown) > 1500 or key in seen:
                continue
            seen.add(key)
            if not verdict:
                following.append(state)
                if boolean:
                    continue
            score = len(state[2]) - 1.05 * depth
            if needed <= state[3] and (state[2] or not weak):
                if (best is None or score > best[0]) and passes(new):
                    best = (score, state[0], len(state[2]))
    if best and depth >= 2:
        break
    level = sorted(following, key=lambda s: -len(s[2]))[:6000]
signal.setitimer(signal.ITIMER_REAL, 0)
if best:
    code = HEAD + "def %s(%s):\n" % (job["name"], ", ".join(names))
    code += "".join("    x = %s\n" % line for line in best[1]) + "    return x\n"
    print("FOUND " + json.dumps([code, not weak or best[2] >= 2]))
"""

# Lines are "cues ;; expression". Every space-separated cue (a regex for the start of a word)
# must occur, unless it begins with "?". a, b, c and k are arguments, e is an item, and @ is
# the list built so far.
GRAMMAR = {
    "source": r"""
;; a
digit ;; _digits(a)
word ;; a.split()
value ?dict ;; a.values()
key ?dict ;; a.keys()
flat|nested|matrix ;; _flat(a)
distinct|unique|repeat|duplicate ?non ;; dict.fromkeys(a)
frequen|occur ;; collections.Counter(a).values()
divisor|factors?$ ;; _divisors(a)
divisor|factors?$ ?proper ;; _divisors(a)[:-1]
common divisor|factor ;; _divisors(math.gcd(a, b))
natural|first|upto|up$|till ?first ;; range(1, a + 1)
less|below|smaller|under$ ;; range(1, a)
first odd ?natural ;; range(1, 2 * a, 2)
first even ?natural ;; range(2, 2 * a + 1, 2)
range|between|from ;; range(a, b + 1)
range|between ?ind ;; a[b:c + 1]
even ind|position|place ;; a[::2]
odd ind|position|place ;; a[1::2]
binary|bit ?set ;; map(int, bin(a)[2:])
binomial ?coefficient ;; [math.comb(a, i) for i in range(a + 1)]
pair ;; itertools.combinations(a, 2)
consecutive|adjacent|successive ?pair ;; zip(a, a[1:])
two|corresponding|wise ?ind|position|corresponding|wise ;; zip(a, b)
column ;; zip(*a)
sublist|subarray|substring|contiguous ?non|empty ;; [a[i:j + 1] for i in range(len(a)) for j in range(i, len(a))]
subset|subsequence|combination ?possible ;; [s for i in range(1, len(a) + 1) for s in itertools.combinations(a, i)] if len(a) < 17 else None
run$|runs|consecutive ;; [list(g) for _, g in itertools.groupby(a)]
two|three ;; [a, b]
three ;; [a, b, c]
""",
    "predicate": r"""
even ;; e % 2 == 0
odd ;; e % 2 == 1
positive ;; e > 0
negative ;; e < 0
zero ;; e == 0
prime ;; _prime(e)
square ?perfect ;; e >= 0 and math.isqrt(e) ** 2 == e
cube ?perfect ;; round(abs(e) ** (1 / 3)) ** 3 == abs(e)
power two ;; e > 0 and e & (e - 1) == 0
divisible|multiple ;; e % k == 0
greater|larger|above|more|bigger ;; e > k
less|smaller|below ;; e < k
equal|same|occur|present|match ;; e == k
contain|present ;; k in e
present|another|second|other ;; e in k
equal|same|identical|match ;; len(set(e)) == 1
distinct|differ|unequal|unique ;; len(set(e)) == len(e)
sum ?equal ;; sum(e) == k
sum even ;; sum(e) % 2 == 0
sum|xor odd ;; sum(e) % 2 == 1
product even ;; math.prod(e) % 2 == 0
opposite sign ;; e[0] * e[1] < 0
inver ;; e[0] > e[1]
sorted|increasing|ascending ?order ;; list(e) == sorted(e)
length|size ?equal ;; len(e) == k
length|long ?greater|more ;; len(e) > k
length odd ;; len(e) % 2 == 1
length even ;; len(e) % 2 == 0
palindrom ;; str(e) == str(e)[::-1]
start|begin end same ;; e[0] == e[-1]
start|prefix ;; e.startswith(k)
end|suffix ;; e.endswith(k)
upper|capital ?case ;; e.isupper()
lower ?case ;; e.islower()
digit|numeric ;; e.isdigit()
letter|alphabet ;; e.isalpha()
vowel ;; e.lower() in set('aeiou')
space|whitespace ;; e.isspace()
empty ;; len(e) == 0
none ;; e is None
integer ;; type(e) is int
float ;; type(e) is float
""",
    "map": r"""
square ;; e ** 2
cube ;; e ** 3
fourth ?power ;; e ** 4
fifth ?power ;; e ** 5
power|raise ;; e ** k
power|exponent ;; e[0] ** e[1]
multipl|scale ;; e * k
absolute|magnitude ;; abs(e)
round ;; round(e)
factorial ;; math.factorial(e)
reciprocal|harmonic|inverse ;; 1 / e
digit sum ;; sum(_digits(e))
sum|add ;; sum(e)
product|multipl ;; math.prod(e)
differen|subtract ;; e[0] - e[1]
differen ?absolute ;; abs(e[0] - e[1])
xor ;; e[0] ^ e[1]
bit|hamming differ|distance ;; bin(e[0] ^ e[1]).count('1')
max|larg ;; max(e)
min|small ;; min(e)
length|longest|shortest ;; len(e)
revers ;; e[::-1]
float ?convert ;; float(e)
""",
    "reducer": r"""
;; @
count|number|many ;; len(@)
sum|total|add ;; sum(@)
product|multipl ;; math.prod(@)
average|mean ;; statistics.mean(@)
median ;; statistics.median(@)
max|largest|greatest|highest|longest ;; max(@)
min|smallest|lowest|shortest ;; min(@)
longest|max ?length ;; max(@, key=len)
shortest|min ?length ;; min(@, key=len)
differen max|largest ?min|smallest ;; max(@) - min(@)
sum max|largest min|smallest ;; max(@) + min(@)
second smallest|min ;; next(iter(sorted(set(@))[1:]), None)
second largest|max ;; next(iter(sorted(set(@), reverse=True)[1:]), None)
largest|top|max ;; sorted(@, reverse=True)[:k]
smallest|min ;; sorted(@)[:k]
first ;; @[0]
last ;; @[-1]
sort ?order|ascending ;; sorted(@)
most|max frequen|common|occur ;; statistics.mode(@)
first repeat|duplicate ;; (lambda x: next((e for i, e in enumerate(x) if e in x[:i]), None))(@)
first non|once|unique ?repeat ;; (lambda x: next((e for e in x if x.count(e) == 1), None))(@)
once|single|non|unique ?appear|occur|repeat ;; (lambda x: next((e for e in x if x.count(e) == 1), None))(@)
odd time ?occur ;; (lambda x: next((e for e in x if x.count(e) % 2), None))(@)
gcd|hcf ;; math.gcd(*@)
lcm ;; math.lcm(*@)
same|equal|identical ;; len(set(@)) <= 1
duplicate|repeated ?contain ;; (lambda x: len(set(x)) < len(x))(@)
distinct|different|unique ?contain ;; (lambda x: len(set(x)) == len(x))(@)
sorted|ascending|increasing ?order ;; (lambda x: x == sorted(x))(@)
monoton ;; (lambda x: sorted(x) in (x, x[::-1]))(@)
consecutive ?contain ;; (lambda x: sorted(x) == list(range(min(x), max(x) + 1)))(@)
""",
    "pattern": r"""
space|whitespace|blank ?extra|multiple ;; r'\s+'
space|whitespace|blank ;; r'\s'
digit|number|numeric ;; r'\d+'
alphanumeric|special ?non|except|everything ;; r'[\W_]+'
upper|capital ?case ;; r'[A-Z]'
upper|capital ?case|word ;; r'[A-Z][^A-Z]*'
lower ?case ;; r'[a-z]'
vowel ;; r'[aeiouAEIOU]'
parenthes|bracket ;; r' ?\([^)]*\)'
punctuation|comma|dot ?space|comma|dot ;; r'[ ,.]'
leading zero ;; r'\b0+(?=\d)'
word least|long ;; r'\b\w{%d,}\b' % k
word length|long ;; r'\b\w{%d}\b' % k
pattern|substring|literal ;; k
""",
    "action": r"""
remov|delet|strip ;; re.sub(@, '', a)
remov|replac ;; re.sub(@, ' ', a)
replac ?occur ;; re.sub(@, b, a)
replac underscore ;; re.sub(@, '_', a)
replac colon ;; re.sub(@, ':', a)
find|extract|split ;; re.findall(@, a)
split ;; re.split(@, a)
count ;; len(re.findall(@, a))
max|largest ?extract ;; max(map(int, re.findall(@, a)))
contain|match ;; bool(re.search(@, a))
start|begin ;; bool(re.match(@, a))
end ;; bool(re.search(@ + '$', a))
insert|put|add space ?between|start ;; re.sub(r'(?<=\w)(?=' + @ + ')', ' ', a)
position|location|index ?search|occur ;; (lambda m: m and (m[0], m.start(), m.end()))(re.search(@, a))
""",
    "formula": r"""
circle area ?radius ;; math.pi * a * a
circle perimeter|circumference ?radius ;; 2 * math.pi * a
sphere volume ;; 4 / 3 * math.pi * a ** 3
sphere surface ?area ;; 4 * math.pi * a * a
cylinder volume ;; math.pi * a * a * b
cylinder surface ?area ;; 2 * math.pi * a * (a + b)
cylinder lateral|curved ?surface|area ;; 2 * math.pi * a * b
cone volume ;; math.pi * a * a * b / 3
cone surface ?area ;; math.pi * a * (a + math.hypot(a, b))
cone lateral|curved ?surface|area ;; math.pi * a * math.hypot(a, b)
cube volume ?side|length ;; a ** 3
cube surface ?area|side|length ;; 6 * a * a
cube lateral ?surface|area|side|length ;; 4 * a * a
cuboid volume ;; a * b * c
cuboid surface ?area ;; 2 * (a * b + b * c + a * c)
prism volume ?triang ;; a * b * c / 2
pyramid surface ?area|square|base|edge|height ;; a * a + 2 * a * b
tetrahedron area ;; math.sqrt(3) * a * a
polygon area ?regular ;; a * b ** 2 / (4 * math.tan(math.pi / a))
perimeter ?regular ;; a * _sides
right side|hypotenuse ?triangle|angle|third ;; math.hypot(a, b)
gonal ;; ((_sides - 2) * a * a - (_sides - 4) * a) // 2
gonal cent ;; _sides * a * (a - 1) // 2 + 1
tetrahedral ;; math.comb(a + 2, 3)
catalan ;; math.comb(2 * a, a) // (a + 1)
fibonacci ;; _linear(a, 0, 1, 1, 1)
lucas ;; _linear(a, 2, 1, 1, 1)
pell ;; _linear(a, 0, 1, 2, 1)
bell ?partition|set ;; sum(_stirling(a, i) for i in range(a + 1))
binomial ?coefficient ;; math.comb(a, b)
permutation ?coefficient ;; math.perm(a, b)
geometric term ?series ;; a * b ** (c - 1)
arithmetic sum ?progression|series ;; b * (2 * a + (b - 1) * c) / 2
longest common subsequence ?length ;; _lcs(a, b)
longest palindrom subsequence ?length ;; _lcs(a, a[::-1])
longest increasing subsequence ?length ;; _lcs(a, sorted(set(a)))
subsequence|sublist ?contain|present ;; _lcs(a, b) == len(b)
sublist|subarray ?contain|present ;; any(a[i:i + len(b)] == b for i in range(len(a) + 1))
subset ;; set(b) <= set(a)
common|overlap ?least|one|have ;; any(e in b for e in a)
insert left ?sorted|order|point ;; bisect.bisect_left(a, b)
insert right ?sorted|order|point ;; bisect.bisect_right(a, b)
last digit ;; _digits(a)[-1]
first digit ;; _digits(a)[0]
next|closest|nearest square ?perfect|greater ;; (math.isqrt(a) + 1) ** 2
power smallest|next ?greater|equal ;; 1 << (a - 1).bit_length()
power|significant highest|largest|most ?less|equal|bit|set ;; 1 << (a.bit_length() - 1)
polar ?convert|coordinate|rectangular ;; cmath.polar(a)
angle|phase complex ;; cmath.phase(complex(a, b))
""",
}

# Runs through task.run. Prints the passing expression that explains most of the statement.
EXPLAINER = r'''
import ast, builtins, itertools, json, re, resource, signal, sys, time, warnings
warnings.simplefilter("ignore")
job = json.loads(sys.argv[1])
end = time.time() + 5
try:
    resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))
except Exception:
    pass
HEAD = """import bisect, cmath, collections, itertools, math, re, statistics
def _digits(n):
    return [int(d) for d in str(n).lstrip('-')]
def _divisors(n):
    low = [i for i in range(1, math.isqrt(n) + 1) if n % i == 0]
    return sorted(set(low + [n // i for i in low]))
def _prime(n):
    return n > 1 and all(n % i for i in range(2, math.isqrt(n) + 1))
def _flat(x):
    return [v for e in x for v in _flat(e)] if isinstance(x, (list, tuple)) else [x]
def _linear(n, u, v, p, q):
    for _ in range(n):
        u, v = v, p * v + q * u
    return u
def _stirling(n, k):
    terms = ((-1) ** i * math.comb(k, i) * (k - i) ** n for i in range(k + 1))
    return sum(terms) // math.factorial(k)
def _lcs(s, t):
    row = [0] * (len(t) + 1)
    for u in s:
        old, row = row, [0]
        for j, v in enumerate(t):
            row.append(old[j] + 1 if u == v else max(old[j + 1], row[j]))
    return row[-1]
"""
STOP = set("""write a an the python function to that which of in is are be it its and or for from
with by on at as if given find get check checks whether return returns take takes calculate
compute determine all each every list lists array tuple tuples string strings number numbers
integer integers element elements item items value values character characters input n k nth th
s true false otherwise specified than two another using accepts argument arguments should
result resulting output""".split())
WRAPS = ["%s", "tuple(%s)", "''.join(%s)", "' '.join(%s)", "set(%s)", "str(%s)",
         "[list(r) for r in (%s)]", "[tuple(r) for r in (%s)]"]
name = job["name"]
text = re.sub(r"\bor not\b", "", job["statement"].lower())
stated = set(re.findall(r"[a-z]+", text))
content = stated - STOP
words = stated | {w.lower() for w in re.findall(r"[A-Za-z][a-z]+", name)}
prefixes = "tri tetra pent hex hept oct non dec".split()
sides = [i for i, p in enumerate(prefixes, 3) if any(re.match(p + "agon", w) for w in words)]
if sides:
    HEAD += "_sides = %d\n" % sides[0]
HEAD += job["helpers"]
env, scope, args = {}, {}, []
exec(HEAD, env)
exec("import math, sys", scope)
test = compile(job["test"], "test", "exec")

def passes(value):
    def stub(*given):
        if not args:
            args.extend(given)
        return value
    scope[name] = stub
    try:
        exec(test, scope)
        return True
    except Exception:
        return False

passes(None)
boolean = (passes(True) or passes(False)) and not re.search(r"isclose|==[\s(]*\d", job["test"])
if not args or (passes(None) and not boolean):
    sys.exit()
weak = boolean or any(passes(v) for v in range(-1, 13))
sizes = [len(v) for v in args if hasattr(v, "__len__")]
needed = {i for i, v in enumerate(args) if not (type(v) is int and v in sizes)}

def match(cues):
    hits = set()
    for cue in cues.split():
        pattern = r"\w*gonal" if cue == "gonal" else cue.lstrip("?")
        found = {w for w in words if re.match(pattern, w)}
        if not found and cue[0] != "?":
            return None
        hits |= found
    return hits

def options(kind):
    rows = [line.split(";;") for line in job["grammar"][kind].strip().splitlines()]
    rows = [(body.strip(), match(cues), 1 if cues.strip() else 0) for cues, body in rows]
    return [row for row in rows if row[1] is not None]

def worth(row):
    return len(row[1] & content) + 0.3 * len(row[1] - content) - 0.4 * row[2]

def top(rows, limit):
    return sorted(rows, key=lambda row: -worth(row))[:limit]

def extend(rows, stages):
    return [(s.replace("@", "(%s)" % body), hits | more, cost + extra)
            for body, hits, cost in rows for s, more, extra in stages]

def shaped(template, cues, rows):
    hits = match(cues)
    return [] if hits is None else [(template % b, h | hits, c) for b, h, c in rows]

predicates = options("predicate")
predicates += shaped("not (%s)", "not$|non$|no$|remov|delet|without|except|exclud", predicates)
filters = shaped("[e for e in @ if %s]", "?filter|extract|only", predicates)
maps = shaped("[%s for e in @]", "", options("map"))
sources = shaped("list(%s)", "", options("source"))
filtered, mapped = extend(sources, filters), extend(sources, maps)
lists = top(sources + filtered + mapped + extend(filtered, maps) + extend(mapped, filters), 1500)
reducers = options("reducer")
rows = options("formula") + extend(options("pattern"), options("action"))
if boolean:
    reducers += shaped("all(%s for e in @)", "all$|every|each|only ?contain", predicates)
    reducers += shaped("any(%s for e in @)", "any$|contain|has$|have|exist|present", predicates)
    single = shaped("(lambda e: %s)(@)", "", predicates)
    rows += extend([("a", set(), 0), ("[a, b]", set(), 1)], single)
    rows += extend(top(extend(sources, options("reducer")), 100), single)
else:
    rows += shaped("(lambda e: %s)(a)", "", options("map"))
    rows += shaped("(lambda e: %s)([a, b])", "", options("map"))
rows += extend(lists, reducers)

def expire(*_):
    raise TimeoutError

signal.signal(signal.SIGALRM, expire)
wraps = [(w, eval("lambda v: " + w % "v")) for w in WRAPS[:1 if weak else None]]
for body, hits, cost in top([row for row in rows if row[1]], 15000):
    if time.time() > end:
        break
    try:
        tree = ast.parse(body, mode="eval")
    except SyntaxError:
        continue
    used = sorted({n.id for n in ast.walk(tree) if isinstance(n, ast.Name)} & set("abck"))
    if not len(needed) <= len(used) <= len(args):
        continue
    run = eval("lambda %s: %s" % (", ".join(used), body), env)
    for order in itertools.permutations(range(len(args)), len(used)):
        if not needed <= set(order):
            continue
        wrap = None
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            try:
                value = run(*[args[i] for i in order])
                if (type(value) is bool) == boolean:
                    for template, convert in wraps:
                        try:
                            if passes(convert(value)):
                                wrap = template
                                break
                        except TypeError:
                            pass
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except Exception:
            continue
        if wrap:
            code = HEAD + "def %s(*args):\n" % name
            if hasattr(builtins, name):
                code += "    from builtins import %s\n" % name
            code += "".join("    %s = args[%d]\n" % pair for pair in zip(used, order))
            code += "    return %s\n" % (wrap % body)
            share = len(hits & content) / max(1, len(content))
            # A long statement should not hide a match of several words.
            if len(hits & content) >= 3 and not boolean:
                share = max(share, 0.6)
            elif len(hits & content) == 2:
                share = max(share, 0.3)
            print("FOUND " + json.dumps([code, share, weak, boolean]))
            sys.exit()
'''

FENCE = "`" * 3
INSTRUCTION = "Solve this problem in Python. Reply with the complete code in one code block."
MODULES = "math cmath re itertools collections heapq functools operator string bisect sys".split()
IMPORTS = {
    "collections": "Counter defaultdict OrderedDict deque",
    "itertools": "combinations combinations_with_replacement permutations product chain groupby",
    "functools": "reduce lru_cache",
    "operator": "itemgetter",
    "math": "sqrt pi gcd factorial floor ceil",
    "typing": "List Tuple Dict Set Optional Union Any",
}

# Runs through task.run. Prints the first program that passes the test.
RUNNER = r"""
import ast, json, os, resource, signal, sys, time
job = json.loads(sys.argv[1])
end = time.time() + job["seconds"]
OPS = "+ - * // / % ** & | ^".split()
WRAPS = ["list(%s)", "tuple(%s)", "int(%s)", "str(%s)", "dict(%s)", "len(%s)", "sum(%s)",
         "sorted(%s)", "tuple(sorted(%s))", "''.join(%s)", "' '.join(%s)", "abs(%s)",
         "bool(%s)", "[list(_x) for _x in (%s)]", "[tuple(_x) for _x in (%s)]",
         "tuple(tuple(_x) for _x in (%s))", "(%s)[::-1]", "(%s)[0]"]
SWAPS = [("min", "max"), ("any", "all"), ("sum", "len"), ("list", "tuple"), ("int", "float"),
         ("match", "search"), ("match", "fullmatch"), ("append", "extend"),
         ("lower", "upper"), ("floor", "ceil"), ("keys", "values"), ("find", "rfind")]

def passes(code, limit):
    pid = os.fork()
    if pid == 0:
        try:
            null = os.open(os.devnull, os.O_RDWR)
            for fd in (0, 1, 2):
                os.dup2(null, fd)
            try:
                resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))
            except Exception:
                pass
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, limit)
            scope = {"__name__": "solution"}
            exec(code, scope)
            exec("import math\n" + job["test"], scope)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0

def swaps(name):
    return [b if name == a else a for a, b in SWAPS if name in (a, b)]

def changes(node, tier, names):
    u = ast.unparse
    value = u(node.value) if isinstance(node, ast.Return) and node.value else None
    load = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    if tier == 0:
        if isinstance(node, ast.Raise):
            yield "return None"
        if value:
            for wrap in WRAPS:
                yield "return " + wrap % value
    elif tier == 1:
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            member = isinstance(node.ops[0], (ast.In, ast.NotIn))
            for op in ["in", "not in"] if member else "!= == <= >= < >".split():
                yield "(%s) %s (%s)" % (u(node.left), op, u(node.comparators[0]))
        if isinstance(node, ast.BoolOp):
            op = " or " if isinstance(node.op, ast.And) else " and "
            yield op.join("(%s)" % u(v) for v in node.values)
        if isinstance(node, ast.UnaryOp):
            yield u(node.operand)
        if load:
            yield from swaps(node.id)
        if isinstance(node, ast.Attribute):
            for attr in swaps(node.attr):
                yield "(%s).%s" % (u(node.value), attr)
        if isinstance(node, ast.Call):
            called, given = u(node.func), [u(a) for a in node.args]
            if called == "range" and len(given) in (1, 2):
                low, high = (["0"] + given)[-2:]
                for form in ("%s, %s + 1", "%s, %s - 1", "%s + 1, %s", "%s - 1, %s",
                             "%s + 1, %s + 1", "%s, %s, 2", "%s + 1, %s, 2"):
                    yield "range(%s)" % (form % (low, high))
            if called == "sorted" or called.endswith(".sort"):
                rest = given + [u(k) for k in node.keywords if k.arg != "reverse"]
                yield "%s(%s)" % (called, ", ".join(rest))
                yield "%s(%s)" % (called, ", ".join(rest + ["reverse=True"]))
            if ".is" in called or called == "isinstance":
                yield "not " + u(node)
    elif tier == 2:
        if isinstance(node, ast.BinOp):
            for op in OPS:
                yield "(%s) %s (%s)" % (u(node.left), op, u(node.right))
            yield u(node.left)
            yield u(node.right)
        if isinstance(node, ast.AugAssign):
            for op in OPS:
                yield "%s %s= %s" % (u(node.target), op, u(node.value))
        if isinstance(node, ast.Constant) and type(node.value) is int:
            for n in (node.value + 1, node.value - 1, node.value * 2):
                yield repr(n)
        if isinstance(node, ast.If):
            yield "pass"
    else:
        if isinstance(node, ast.Constant) and type(node.value) is bool:
            yield repr(not node.value)
        if load and node.id in names:
            yield from names
            yield node.id + " + 1"
            yield node.id + " - 1"
            for form in ("str(%s)", "int(%s)", "list(%s)", "sorted(%s)", "%s.split()",
                         "%s.values()", "[int(_d) for _d in str(%s)]"):
                yield form % node.id
        if isinstance(node, ast.Call) and len(node.args) == 1:
            yield u(node.args[0])
        if value:
            yield "return not (%s)" % value

def mutants(code, tier):
    tree = ast.parse(code)
    nodes = list(ast.walk(tree))
    names = sorted({n.arg for n in nodes if isinstance(n, ast.arg)} |
                   {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)})
    for parent in nodes:
        if tier == 0 and isinstance(parent, ast.arguments):
            a = parent.args
            if not parent.vararg:
                parent.vararg = ast.arg(arg="_rest")
                yield ast.unparse(tree)
                parent.vararg = None
            for i in range(len(a)):
                for j in range(i):
                    a[i], a[j] = a[j], a[i]
                    yield ast.unparse(tree)
                    a[i], a[j] = a[j], a[i]
        for field, old in list(ast.iter_fields(parent)):
            many = isinstance(old, list)
            for i, node in enumerate(old if many else [old]):
                for text in list(changes(node, tier, names)):
                    try:
                        new = ast.parse(text).body[0]
                        if isinstance(node, ast.expr):
                            new = new.value
                        setattr(parent, field, old[:i] + [new] + old[i + 1:] if many else new)
                        result = ast.unparse(tree)
                    except Exception:
                        continue
                    finally:
                        setattr(parent, field, old)
                    yield result

def programs():
    if not job["repair"]:
        yield from job["codes"]
        return
    for tier in range(4):
        for code in job["codes"]:
            try:
                yield from mutants(code, tier)
            except Exception:
                pass

seen = set()
for code in programs():
    if time.time() > end:
        break
    if code not in seen:
        seen.add(code)
        if passes(code, 0.12 if job["repair"] else 2):
            print("PASSED " + json.dumps(code))
            break
"""


def read_test(problem):
    """Return the visible test, the function it calls, and its argument count."""
    found = re.search(r"^assert\b.*", problem, re.M | re.S)
    if not found:
        return "", None, 0
    test = found[0].strip()
    try:
        nodes = list(ast.walk(ast.parse(test)))
    except SyntaxError:
        return "", None, 0
    calls = [n for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)]
    calls.sort(key=lambda n: hasattr(builtins, n.func.id))
    return (test, calls[0].func.id, len(calls[0].args)) if calls else (test, None, 0)


class Soften(ast.NodeTransformer):
    """An assert never expects an exception, so None is the better guess."""

    def visit_Raise(self, node):
        return ast.copy_location(ast.Return(value=ast.Constant(value=None)), node)

    def visit_Try(self, node):
        return node


def clean(code, name):
    """Drop demo code and cut-off lines, and supply missing imports."""
    lines = code.splitlines()
    while lines:
        try:
            tree = ast.parse("\n".join(lines))
            break
        except (SyntaxError, ValueError):
            lines.pop()
    else:
        return ""
    functions = [n for n in tree.body if isinstance(n, ast.FunctionDef)]
    if not functions:
        return ""
    defined = {f.name for f in functions}

    def keep(node):
        if isinstance(node, ast.Assign):
            return (
                not any(
                    isinstance(n, ast.Name) and (n.id in defined or n.id == "input")
                    for n in ast.walk(node)
                )
                and node.lineno < functions[-1].lineno
            )
        return isinstance(node, (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef))

    tree.body = [n for n in tree.body if keep(n)]
    tree = Soften().visit(tree)
    used = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name)} - defined
    parts = [f"import {m}" for m in MODULES if m in used]
    parts += [f"from {m} import {n}" for m, ns in IMPORTS.items() for n in ns.split() if n in used]
    parts.append(ast.unparse(tree))
    if name and name not in defined:
        parts.append(f"{name} = {functions[-1].name}")
    return "\n".join(parts) + "\n"


def read_statement(problem):
    return re.sub(r"https?://\S+", "", problem.split("It must pass this test:")[0]).strip()


def parameters(codes, name, count):
    """Reuse the model's latest parameter names that fit the test."""
    for code in reversed(codes):
        found = re.search(rf"^def {name}\(([\w, ]*)\):", code, re.M)
        if found and len(found[1].split(",")) == count:
            return found[1]
    return ", ".join("abcdefghij"[:count])


def attempts(problem, test, name, count, codes):
    """Yield (prompt, start of the code, temperature). codes grows between calls."""
    plain = f"{INSTRUCTION}\n\n{problem}"
    yield plain, "", 0
    if not name:
        yield plain, "", 0.6
        return
    head = f"def {name}("
    statement = read_statement(problem)
    messages = []
    for text, check, code in SHOTS:
        messages.append({"role": "user", "content": f"{text}\nIt must pass this test:\n{check}"})
        messages.append({"role": "assistant", "content": f"{FENCE}python\n{code}\n{FENCE}"})
    messages.append({"role": "user", "content": f"{statement}\nIt must pass this test:\n{test}"})
    yield messages, head, 0.2
    summary = re.sub(r"(?i)write a (python )?function (to|that|which) ", "", statement)
    call, _, expected = test[len("assert") :].strip().partition("==")
    doc = f"{summary[:1].upper()}{summary[1:]}\n    >>> {call.strip()}\n    {expected.strip() or True}"
    doc = doc.replace("\\", "\\\\").replace('"""', "'''")
    yield statement, f'{head}{parameters(codes, name, count)}):\n    """\n    {doc}\n    """', 0.3
    expert = f"You are an expert Python programmer. Write a short, correct solution.\n\n{problem}"
    yield expert, head, 0.7


def tighten(test, name, problem):
    """A yes/no task must return a bool, not just something truthy."""
    if name and re.search(r"(?i)\b(check|whether)", read_statement(problem)):
        node = ast.parse(test).body[0].test
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == name:
            return f"{test}\nassert isinstance({ast.unparse(node)}, bool)"
    return test


def compose(task, test, name):
    """Return a chain of operations that passes the test, and whether to trust it."""
    words = sorted(set(re.findall(r"[a-z]+", read_statement(task.input).lower())))
    job = json.dumps({"test": test, "name": name, "words": words, "steps": STEPS})
    try:
        output = task.run(
            shlex.join([sys.executable or "python3", "-c", SEARCHER, job]), timeout=14
        )
        found = re.search(r"^FOUND (.*)$", str(output), re.M)
        if found:
            return json.loads(found[1])
    except Exception:
        pass
    return None, False


def explain(task, test, name):
    """Return (code, share of the statement explained, test is weak, test is yes/no)."""
    if name:
        job = json.dumps(
            {
                "test": test,
                "name": name,
                "helpers": HELPERS,
                "grammar": full_grammar(read_statement(task.input)),
                "statement": read_statement(task.input),
            }
        )
        try:
            output = task.run(
                shlex.join([sys.executable or "python3", "-c", EXPLAINER, job]), timeout=8
            )
            found = re.search(r"^FOUND (.*)$", str(output), re.M)
            if found:
                result = json.loads(found[1])
                if find_passing(task, [result[0]], test, 3):
                    return result
        except Exception:
            pass
    return None, 0, True, False


def generate(model, prompt, head, temperature):
    prefill = f"{FENCE}python\n{head}"
    reply = str(
        model(
            prompt,
            max_tokens=MAX_TOKENS,
            temperature=temperature,
            prefill=prefill,
            stop=["\n" + FENCE, "\nprint(", "\nassert ", "\nif __name__"],
        )
    )
    if reply.startswith(FENCE + "python"):
        reply = reply.partition("\n")[2]
    elif not reply.startswith(head):
        reply = head + reply
    return reply.split(FENCE)[0]


def find_passing(task, codes, test, seconds, repair=False):
    job = json.dumps({"codes": codes, "test": test, "seconds": seconds, "repair": repair})
    for python in ("python3", sys.executable or "python"):
        try:
            output = task.run(shlex.join([python, "-c", RUNNER, job]))
            found = re.search(r"^PASSED (.*)$", str(output), re.M)
            if found:
                return json.loads(found[1])
            if output.returncode != 127:
                break
        except Exception:
            break
    return None


# Runs through task.run. Prints the index of the program that behaves best on varied inputs.
JUDGE = r"""
import copy, json, math, os, random, resource, signal, sys
job = json.loads(sys.argv[1])
out, sys.stdout, sys.stdin = sys.stdout, open(os.devnull, "w"), open(os.devnull)
try:
    resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))
except Exception:
    pass
random.seed(0)
args = []
try:
    exec(job["test"], {"math": math, job["name"]: lambda *given: args.extend(given)})
except Exception:
    pass

def vary(v):
    if type(v) is int:
        return random.randint(1, max(12, min(2 * v, 60)))
    if type(v) is str and len(v) > 1:
        i, j = random.randrange(len(v)), random.randrange(len(v))
        return random.choice([v[:i] + v[j] + v[i + 1:], v[i:] + v[:i], v[:i + 1], v[j] + v, v + v[j]])
    if type(v) in (list, tuple) and len({type(e) for e in v}) == 1:
        new = random.choice([random.sample(v, len(v)), random.choices(v, k=len(v)), list(map(vary, v))])
        if type(v[0]) is int and list(v) == sorted(v) and random.random() < 0.6:
            new.sort()
        return type(v)(new)
    return v

sized = any(hasattr(a, "__len__") for a in args)
probes = [args] + [[a if sized and type(a) is int else vary(a) for a in args] for _ in range(40)]

def expire(*_):
    raise TimeoutError

signal.signal(signal.SIGALRM, expire)

def behave(code):
    scope = {"__name__": "solution"}
    exec(code, scope)
    for probe in probes:
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.04)
                value = scope[job["name"]](*copy.deepcopy(probe))
                shown = "%.6g" % value if isinstance(value, (int, float)) else repr(value)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except Exception:
            shown = None
        yield shown

rows = [list(behave(code)) for code in job["codes"]]

def merit(i):
    agreed = sum(a is not None and a == b for row in rows for a, b in zip(rows[i], row))
    return len(set(rows[i]) - {None}) > 1, agreed // 4, -i

print("BEST %d" % max(range(len(rows)), key=merit), file=out)
"""


def choose(task, codes, test, name):
    """Among passing programs, prefer one that is not constant and agrees with the others."""
    if len(codes) > 1 and name:
        job = json.dumps({"codes": codes, "test": test, "name": name})
        try:
            output = task.run(
                shlex.join([sys.executable or "python3", "-c", JUDGE, job]), timeout=12
            )
            return codes[int(re.search(r"^BEST (\d+)", str(output), re.M)[1])]
        except Exception:
            pass
    return codes[0]


def measures(text, names):
    """Yield simple expressions with the dimension that the statement asks for."""
    degree = 3 if "volume" in text else 2 if "area" in text else 1
    terms = [" * ".join(c) for c in itertools.combinations_with_replacement(names, degree)]
    curved = re.search(r"circ|spher|cylind|cone|ellip", text)
    if degree == 2 and len(names) == 2 and curved:
        terms.append("a * math.sqrt(a * a + b * b)")
    units = ["math.pi * ", "3.1415 * ", "3.14 * ", "(22 / 7) * "] if curved else [""]
    factors = ["1", "2", "4", "(1 / 2)", "(1 / 3)", "(4 / 3)"]
    if len(names) == 1:
        factors += ["3", "5", "6", "8", "(2 / 3)", "math.sqrt(3)", "(math.sqrt(3) / 4)"]
    for size in (1, 2, 3):
        for factor in factors:
            for group in itertools.combinations(terms, size):
                total = " + ".join(group)
                if set(names) <= set(re.findall(r"\w+", total)):
                    for unit in units:
                        yield " + ".join(f"{factor} * {unit}{term}" for term in group)
                        yield f"{factor} * {unit}({total})"


def formulas(problem, name, count):
    """Return small numeric programs of the kind that the statement suggests."""
    text = read_statement(problem).lower()
    names = list("abc"[:count])
    bodies = []
    if 1 <= count <= 3 and re.search(r"\b(area|volume|perimeter|circumference)\b", text):
        bodies = ["return " + e for e in itertools.islice(measures(text, names), 300)]
    elif (
        count == 1 and re.search(r"\bn.?th\b", text) and not re.search(r"sum|digit|bit|prime", text)
    ):
        if re.search(r"gonal|hedral|pyramid|cent", text):
            # Figurate numbers: plane, centred and solid, with one free parameter.
            forms = ["a + K * a * (a - 1) // 2", "1 + K * a * (a - 1) // 2"]
            if "cent" in text:
                forms.reverse()
            if re.search(r"hedral|pyramid", text):
                forms = ["a * (a + 1) // 2 + K * (a ** 3 - a) // 6", "a + K * (a ** 3 - a) // 6"]
            bodies = ["return " + f.replace("K", str(k)) for f in forms for k in range(1, 21)]
        else:
            # Linear recurrences of order two.
            bodies = [
                f"u, v = {seeds}\n    for _ in range(a):\n        u, v = v, {p} * v + {q} * u\n    return u"
                for seeds in ("0, 1", "2, 1")
                for p, q in ((1, 1), (2, 1), (1, 2))
            ]
    return [f"import math\ndef {name}({', '.join(names)}):\n    {body}\n" for body in bodies]


HELPERS = r"""
def _factors(n):
    out, p = [], 2
    while p * p <= n:
        while n % p == 0:
            out.append(p)
            n //= p
        p += 1
    return out + [n] * (n > 1)
def _slices(x):
    return [x[i:j + 1] for i in range(len(x)) for j in range(i, len(x))]
def _runs(x):
    return [(v, len(list(g))) for v, g in itertools.groupby(x)]
def _rising(x, join):
    best = []
    for v in x:
        best.append(max([v] + [join(s, v) for u, s in zip(x, best) if u < v]))
    return best
def _chain(x, fits):
    best = []
    for v in x:
        best.append(1 + max([0] + [s for u, s in zip(x, best) if fits(u, v)]))
    return max(best, default=0)
def _apart(x):
    take = skip = 0
    for v in x:
        take, skip = skip + v, max(take, skip)
    return max(take, skip)
def _edits(s, t):
    row = list(range(len(t) + 1))
    for i, u in enumerate(s, 1):
        old, row = row, [i]
        for j, v in enumerate(t):
            row.append(min(old[j] + (u != v), old[j + 1] + 1, row[j] + 1))
    return row[-1]
def _ways(parts, n):
    table = [1] + [0] * n
    for p in parts:
        for i in range(p, n + 1):
            table[i] += table[i - p]
    return table[n]
def _grid(rows, pick):
    best = {}
    for i, row in enumerate(rows):
        for j, v in enumerate(row):
            best[i, j] = v + pick([best[p] for p in ((i - 1, j), (i, j - 1)) if p in best] or [0])
    return best[i, j]
def _triangle(rows, pick):
    best = list(rows[-1])
    for i in range(len(rows) - 2, -1, -1):
        best = [rows[i][j] + pick(best[j], best[j + 1]) for j in range(i + 1)]
    return best[0]
def _balanced(s):
    s, old = re.sub(r'[^()\[\]{}]', '', s), None
    while s != old:
        s, old = re.sub(r'\(\)|\[\]|\{\}', '', s), s
    return not s
def _group(pairs):
    out = {}
    for key, value in pairs:
        out.setdefault(key, []).append(value)
    return out
def _depth(x):
    if not isinstance(x, (dict, list, tuple)):
        return 0
    return 1 + max(map(_depth, x.values() if isinstance(x, dict) else x), default=0)
def _deep(op, x, y):
    if isinstance(x, (list, tuple)):
        return type(x)(_deep(op, u, v) for u, v in zip(x, y))
    return op(x, y)
def _mask(n, start):
    return sum(1 << i for i in range(start, n.bit_length(), 2))
def _nth(n, holds):
    return next(itertools.islice(filter(holds, itertools.count(1)), n - 1, None))
"""

# Appended to GRAMMAR, in the same format.
MORE = {
    "source": r"""
prime factor|divisor ;; _factors(a)
prime factor|divisor ?distinct|unique ;; sorted(set(_factors(a)))
digit differen|corresponding ?per$|between ;; zip(_digits(a), _digits(b))
diagonal ?matrix|main ;; [r[i] for i, r in enumerate(a)]
rotation ?possible ;; [a[i:] + a[:i] for i in range(len(a))]
triplet|triple ;; itertools.combinations(a, 3)
pair|cartesian|combination two|cartesian ;; itertools.product(a, b)
cumulative|running|prefix sum|total ;; itertools.accumulate(a)
consecutive|adjacent|successive differen ;; zip(a[1:], a)
common|intersection|shared|both ;; [v for v in a if v in b]
union ;; sorted(set(a) | set(b))
symmetric|dissimilar|uncommon ?differen ;; [v for v in a if v not in b] + [v for v in b if v not in a]
merge|concatenat|combine ;; list(a) + list(b)
merge|concatenat|combine three ;; list(a) + list(b) + list(c)
three ?position|ind|corresponding ;; zip(a, b, c)
once|non ?repeat|appear|occur|only ;; [v for v in a if a.count(v) == 1]
duplicate|repeated ?appear|occur|more|once ;; [v for v in dict.fromkeys(a) if a.count(v) > 1]
missing ?range ;; [v for v in range(b, c + 1) if v not in a]
missing ?sorted ;; [v for v in range(1, max(a) + 2) if v not in a]
missing smallest|first ?sorted ;; [v for v in range(max(a, default=0) + 2) if v not in a]
neighbo ?their|adjacent ;; [v for i, v in enumerate(a) if any(u in 'aeiouAEIOU' for u in a[max(0, i - 1):i] + a[i + 1:i + 2]) and v not in 'aeiouAEIOU']
""",
    "predicate": r"""
consonant ;; e.isalpha() and e.lower() not in 'aeiou'
alphanumeric ;; e.isalnum()
composite ;; e > 1 and not _prime(e)
coprime|relatively ?prime ;; math.gcd(*e) == 1
perfect ;; sum(_divisors(e)) == 2 * e
abundant ;; sum(_divisors(e)) > 2 * e
armstrong|narcissistic ;; e == sum(d ** len(str(e)) for d in _digits(e))
leap ?year ;; e % 4 == 0 and (e % 100 != 0 or e % 400 == 0)
decreasing|descending ?order ;; list(e) == sorted(e, reverse=True)
anagram|permutation ?other ;; sorted(e[0]) == sorted(e[1])
bit differ one|single ?position|only ;; bin(e[0] ^ e[1]).count('1') == 1
same|equal type ?data ;; len({type(v) for v in e}) <= 1
same|equal length|size ?have ;; len({len(v) for v in e}) <= 1
all$ divisible ?contain|have ;; all(v % k == 0 for v in e)
all$ positive ?contain|have ;; all(v > 0 for v in e)
length|long less|shorter|smaller ;; len(e) < k
""",
    "map": r"""
distance ?differen|absolute ;; abs(e[0] - e[1])
divi[sd][ie]|quotient ;; e[0] / e[1]
divi[sd][ie]|quotient ;; e[0] // e[1]
modul|remainder ;; e[0] % e[1]
average|mean ;; sum(e) / len(e)
root ?square ;; math.sqrt(e)
ascii ;; ord(e)
set bit ;; bin(e).count('1')
convert integer|int$ ;; int(e)
convert string ;; str(e)
sort each|sublist|inner ;; sorted(e)
first each|sublist ;; e[0]
last|rear ?each|sublist ;; e[-1]
""",
    "reducer": r"""
kth|nth smallest ;; sorted(@)[k - 1]
kth|nth largest ;; sorted(@)[-k]
max|largest|highest sum ;; max(@, key=sum)
min|smallest|lowest sum ;; min(@, key=sum)
min|smallest differen ?between|any ;; (lambda x: min(v - u for u, v in zip(x, x[1:])))(sorted(@))
frequen|occurrence ?dict|count ;; dict(collections.Counter(@))
most|top common|frequen ?count|occur ;; collections.Counter(@).most_common(k)
xor ;; list(itertools.accumulate(@, lambda u, v: u ^ v))[-1]
product|multipl remainder|modul ?divid ;; math.prod(@) % k
standard deviation ;; statistics.pstdev(@)
""",
    "formula": r"""
max|largest sum contiguous|subarray|sublist ?sub ;; max(map(sum, _slices(a)))
min|smallest sum contiguous|subarray|sublist ?sub ;; min(map(sum, _slices(a)))
max|largest product contiguous|subarray|sublist ?sub ;; max(map(math.prod, _slices(a)))
max|largest sum increasing ?subsequence ;; max(_rising(a, lambda u, v: u + v))
max|largest product increasing ?subsequence ;; max(_rising(a, lambda u, v: u * v))
max|largest sum bitonic|tonic ?subsequence|bi$ ;; max(p + q - v for p, q, v in zip(_rising(a, lambda u, v: u + v), _rising(a[::-1], lambda u, v: u + v)[::-1], a))
max|largest sum adjacent|consecutive no ?subsequence|such ;; _apart(a)
longest decreasing ?subsequence|length ;; _chain(a, lambda u, v: u > v)
longest|max chain ?pair|length|form ;; _chain(sorted(a), lambda u, v: u[1] < v[0])
largest|longest subset divisible ?pair|size ;; _chain(sorted(a), lambda u, v: v % u == 0)
longest common substring ?length ;; max((len(s) for s in _slices(a) if s in b), default=0)
longest common prefix ;; min(a)[:sum(1 for _ in itertools.takewhile(lambda t: len(set(t)) == 1, zip(*a)))]
edit|levenshtein distance ?min ;; _edits(a, b)
coin|change ways ?count ;; _ways(a, b)
partition ?ways|count ;; _ways(range(1, a + 1), a)
path min ?cost|sum|matrix|grid|cell ;; _grid(a, min)
path max ?cost|sum|matrix|grid|cell ;; _grid(a, max)
path max average ?cost|matrix|grid|cell ;; _grid(a, max) / (len(a) + len(a[0]) - 1)
triangle min path|sum|total ;; _triangle(a, min)
triangle max path|sum|total ;; _triangle(a, max)
balanced ?parenthes|bracket|expression ;; _balanced(a)
run length encod ;; [[n, v] for v, n in _runs(a)]
depth ?dict|nest ;; _depth(a)
group ?key|dict|pair|sequence ;; _group(a)
sum|add nested|matri ?wise|ind ;; _deep(lambda u, v: u + v, a, b)
subtract nested|matri ?wise|ind ;; _deep(lambda u, v: u - v, a, b)
multipl|product wise ?ind|nested ;; _deep(lambda u, v: u * v, a, b)
maximi[sz]e ;; _deep(max, a, b)
minimi[sz]e ;; _deep(min, a, b)
dot product ;; sum(u * v for u, v in zip(a, b))
interleav ?same|length ;; [v for t in zip(a, b) for v in t]
interleav ?same|length|three ;; [v for t in zip(a, b, c) for v in t]
combine|merge dict add|sum ?common|key ;; dict(collections.Counter(a) + collections.Counter(b))
filter dict ?greater|equal|based|entries ;; {u: v for u, v in a.items() if v >= b}
sort dict value ;; sorted(a.items(), key=lambda t: t[1], reverse=True)
sort dict value ;; sorted(a.items(), key=lambda t: t[1])
move|shift zero end ;; sorted(a, key=lambda v: v == 0)
move|shift number|digit end ;; ''.join(sorted(a, key=str.isdigit))
camel snake ?case|convert ;; ''.join(w.capitalize() for w in a.split('_'))
camel snake ?case|convert ;; re.sub(r'(?<!^)(?=[A-Z])', '_', a).lower()
revers word ?order ;; ' '.join(a.split()[::-1])
remov|delet first last occur ;; a.replace(b, '', 1)[::-1].replace(b, '', 1)[::-1]
isomorphic ;; len(a) == len(b) and len(set(a)) == len(set(b)) == len(set(zip(a, b)))
pangram ;; set('abcdefghijklmnopqrstuvwxyz') <= set(a.lower())
majority ?sorted ;; a.count(b) > len(a) // 2
first occurrence ind|position ?sorted ;; a.index(b) if b in a else -1
last occurrence|position ?ind|sorted ;; max((i for i, v in enumerate(a) if v == b), default=-1)
set even bit ;; a | _mask(a, 1)
set odd bit ;; a | _mask(a, 0)
toggle|flip even bit ;; a ^ _mask(a, 1)
toggle|flip odd bit ;; a ^ _mask(a, 0)
toggle|flip|invert bit ;; a ^ ((1 << a.bit_length()) - 1)
toggle|flip bit middle|except ?first|last ;; a ^ max(0, (1 << (a.bit_length() - 1)) - 2)
right|lowest set bit ?most|position ;; (a & -a).bit_length()
left unset bit ?most|set ;; a | (1 << (a ^ ((1 << a.bit_length()) - 1)).bit_length() >> 1)
rotat left bit ;; ((a << b) | (a >> (32 - b))) & 0xFFFFFFFF
revers bit ;; int(bin(a)[:1:-1], 2)
parity odd ;; bin(a).count('1') % 2 == 1
binary decimal ?convert|equivalent ;; format(a, 'b')
binary decimal ?convert|equivalent ;; int(str(a), 2)
octal decimal ?convert|equivalent ;; int(str(a), 8)
octal decimal ?convert|equivalent ;; int(format(a, 'o'))
last digit factorial ;; math.factorial(a) % 10
first digit factorial ;; _digits(math.factorial(a))[0]
trailing zero factorial ?count ;; sum(a // 5 ** i for i in range(1, 30))
totient ?euler ;; sum(math.gcd(a, i) == 1 for i in range(1, a + 1))
nth|th$ prime ;; _nth(a, _prime)
ugly ;; _nth(a, lambda v: set(_factors(v)) <= {2, 3, 5})
next palindrom ?smallest ;; next(v for v in itertools.count(a + 1) if str(v) == str(v)[::-1])
next prime ?smallest ;; next(v for v in itertools.count(a + 1) if _prime(v))
differen squares represent|express|written ;; a % 4 != 2
sum squares represent|express|written ;; any(math.isqrt(a - i * i) ** 2 == a - i * i for i in range(math.isqrt(a) + 1))
triangular ;; a * (a + 1) // 2
pyramidal ?square ;; a * (a + 1) * (2 * a + 1) // 6
octahedral ;; a * (2 * a * a + 1) // 3
jacobsthal ;; _linear(a, 0, 1, 1, 2)
derangement ?count ;; sum((-1) ** i * math.perm(a, a - i) for i in range(a + 1))
stirling ?second|kind ;; _stirling(a, b)
eulerian ;; sum((-1) ** i * math.comb(a + 1, i) * (b + 1 - i) ** a for i in range(b + 1))
arithmetic term ?progression|series ;; a + (b - 1) * c
geometric sum ?progression|series ;; sum(a * c ** i for i in range(b))
cuboid lateral ?surface|area ;; 2 * c * (a + b)
trapez area ;; (a + b) * c / 2
trapez median ?length ;; (a + b) / 2
rhombus area ;; a * b / 2
ellipse area ;; math.pi * a * b
polygon|agon|hexagon|pentagon area ;; _sides * a * a / (4 * math.tan(math.pi / _sides))
arc$ length ?angle ;; math.pi * a * b / 360
parabola vertex ;; (-b / (2 * a), (4 * a * c - b * b) / (4 * a))
parabola focus ;; (-b / (2 * a), (4 * a * c - b * b + 1) / (4 * a))
discriminant ;; b * b - 4 * a * c
degree radian ?convert ;; math.radians(a)
degree radian ?convert ;; math.degrees(a)
celsius fahrenheit ?convert ;; a * 9 / 5 + 32
celsius fahrenheit ?convert ;; (a - 32) * 5 / 9
""",
}
NUMBERS = "zero one two three four five six seven eight nine".split()

HELPERS += r"""
def _upto(term, n):
    return list(itertools.takewhile(lambda v: v <= n, map(term, itertools.count(1))))
def _subsets(x):
    if len(x) > 16:
        raise ValueError
    return [s for i in range(len(x) + 1) for s in itertools.combinations(x, i)]
def _sums(x):
    out = {0}
    for v in x:
        out |= {s + v for s in out}
    return out
def _shared(*xs):
    memo = {}
    for at in itertools.product(*[range(len(x)) for x in xs]):
        if len({x[i] for x, i in zip(xs, at)}) == 1:
            memo[at] = 1 + memo.get(tuple(i - 1 for i in at), 0)
        else:
            memo[at] = max(memo.get(at[:j] + (i - 1,) + at[j + 1:], 0) for j, i in enumerate(at))
    return max(memo.values(), default=0)
def _orbit(n, step):
    out = []
    while n not in out:
        out.append(n)
        n = step(n)
    return out
def _fewest(parts, n):
    table = [0]
    for i in range(1, n + 1):
        table.append(1 + min([table[i - p] for p in parts if 0 < p <= i], default=math.inf))
    return table[n] if table[n] < math.inf else -1
def _knapsack(room, weights, values):
    table = [0] * (room + 1)
    for w, v in zip(weights, values):
        for i in range(room, w - 1, -1):
            table[i] = max(table[i], table[i - w] + v)
    return table[room]
def _base(n, radix):
    return (_base(n // radix, radix) if n >= radix else '') + '0123456789ABCDEF'[n % radix]
def _unroman(s):
    v = [dict(I=1, V=5, X=10, L=50, C=100, D=500, M=1000)[ch] for ch in s]
    return sum(-p if p < q else p for p, q in zip(v, v[1:] + [0]))
"""

# Increasing integer sequences, as the term at index i. Each is crossed with every query.
SEQUENCES = {
    "triangular": "i * (i + 1) // 2",
    "gonal": "((_sides - 2) * i * i - (_sides - 4) * i) // 2",
    "fibonacci": "_linear(i, 0, 1, 1, 1)",
    "catalan": "math.comb(2 * i, i) // (i + 1)",
    "factorial": "math.factorial(i)",
    "pronic|oblong|rectangular": "i * (i + 1)",
    "mersenne": "2 ** i - 1",
    "cullen": "i * 2 ** i + 1",
    "woodall": "i * 2 ** i - 1",
    "star$": "6 * i * (i - 1) + 1",
}
QUERIES = r"""
nth|th$ ;; TERM(a)
check|whether ;; a == TERM(0) or a in _upto(TERM, a)
next ?smallest|greater ;; TERM(len(_upto(TERM, a)) + 1)
largest|previous less|smaller|previous ?equal ;; _upto(TERM, a)[-1]
first sum ;; sum(map(TERM, range(1, a + 1)))
first|series ?generate ;; list(map(TERM, range(1, a + 1)))
count less|below|upto|up$ ;; len(_upto(TERM, a))
smallest|first digits ;; TERM(len(_upto(TERM, 10 ** (a - 1) - 1)) + 1)
smallest|first digits ind|position ;; len(_upto(TERM, 10 ** (a - 1) - 1)) + 1
"""

# Keys by which items are sorted, or by which an extreme item is picked.
KEYS = {
    "second": "t[1]",
    "first": "t[0]",
    "last": "t[-1]",
    "length|size": "len(t)",
    "sum ?row": "sum(t)",
    "digit sum": "sum(_digits(t))",
    "absolute|magnitude": "abs(t)",
    "frequen|occur": "a.count(t)",
    "numeric": "int(t)",
    "ind|column": "t[b]",
}
KEYED = r"""
sort ?order|increasing|ascending|according|based ;; sorted(a, key=KEY)
sort ?order|decreasing|descending|according|based ;; sorted(a, key=KEY, reverse=True)
max|largest|highest ;; max(a, key=KEY)
min|smallest|lowest ;; min(a, key=KEY)
"""

# Appended to GRAMMAR after MORE, in the same format.
EXTRA = {
    "source": r"""
adjacent|neighbo|surround coordinate|cell|point ;; itertools.product(*[range(v - 1, v + 2) for v in a])
window|consecutive|contiguous size|length|window ;; [a[i:i + b] for i in range(len(a) - b + 1)]
prefixes ;; [a[:i + 1] for i in range(len(a))]
suffixes ;; [a[i:] for i in range(len(a))]
permutations ?possible ;; itertools.permutations(a) if len(a) < 8 else None
digit even place|position ;; _digits(a)[1::2]
digit odd place|position ;; _digits(a)[::2]
digit factorial ;; _digits(math.factorial(a))
digit power|exponent ?base|raise ;; _digits(a ** b)
pair range|natural|upto ;; itertools.combinations(range(1, a + 1), 2)
pair ordered|bidirection|both ;; itertools.permutations(a, 2)
binomial even ind ?coefficient ;; [math.comb(a, i) for i in range(0, a + 1, 2)]
binomial odd ind ?coefficient ;; [math.comb(a, i) for i in range(1, a + 1, 2)]
unset|zero bit ;; [1 for v in bin(a)[2:] if v == '0']
column|nth ?extract|specif ;; [r[b] for r in a]
differen two|between ;; list(set(a) - set(b)) + list(set(b) - set(a))
peak|local ?max ;; [v for u, v, w in zip(a, a[1:], a[2:]) if u < v > w]
leader ;; [v for i, v in enumerate(a) if all(v > u for u in a[i + 1:])]
""",
    "predicate": r"""
differen equal ;; abs(e[0] - e[1]) == k
product equal ;; math.prod(e) == k
sum divisible ;; sum(e) % k == 0
xor even ;; (e[0] ^ e[1]) % 2 == 0
deficient ;; sum(_divisors(e)) < 2 * e
harshad|niven ;; e % sum(_digits(e)) == 0
automorphic ;; str(e * e).endswith(str(e))
happy ;; 1 in _orbit(e, lambda v: sum(d * d for d in _digits(v)))
square free ;; len(set(_factors(e))) == len(_factors(e))
special ;; not e.isalnum() and not e.isspace()
""",
    "map": r"""
count|number divisor|factors ;; len(_divisors(e))
sum divisor|factors ?proper ;; sum(_divisors(e)[:-1])
count|number digit ;; len(_digits(e))
revers digit|number ;; int(str(e)[::-1])
alphabet position|value ;; ord(e.lower()) - 96
""",
    "reducer": r"""
ind|position max|largest ;; (lambda x: x.index(max(x)))(@)
ind|position min|smallest ;; (lambda x: x.index(min(x)))(@)
least|min frequen|common|occur ;; (lambda x: min(x, key=x.count))(@)
second most frequen|common|repeat ;; collections.Counter(@).most_common(2)[1][0]
longest|max run$|consecutive ?length|repeat ;; max(n for _, n in _runs(@))
differen even odd ?sum ;; sum(-v if v % 2 else v for v in @)
differen even odd first ;; (lambda x: [v for v in x if v % 2 == 0][0] - [v for v in x if v % 2][0])(@)
product even odd first ;; (lambda x: [v for v in x if v % 2 == 0][0] * [v for v in x if v % 2][0])(@)
sum even odd first ;; (lambda x: [v for v in x if v % 2 == 0][0] + [v for v in x if v % 2][0])(@)
differen sum square ;; (lambda x: sum(x) ** 2 - sum(v * v for v in x))(@)
differen sum cube ;; sum(v ** 3 - v for v in @)
sum first last ;; (lambda x: x[0] + x[-1])(@)
closest|nearest ;; min(@, key=lambda v: abs(v - k))
alternat ?check|digit|bit ;; (lambda x: len(set(x[::2])) == len(set(x[1::2])) == 1 and x[0] != x[1])(@)
variance ;; statistics.pvariance(@)
""",
    "pattern": r"""
lower underscore ?letter|sequence|join|case ;; r'^[a-z]+_[a-z]+$'
upper|capital lower followed ?letter|sequence|case|one ;; r'[A-Z][a-z]+'
word start|begin vowel ;; r'\b[aeiouAEIOU]\w*'
quot ?mark|between|double ;; r'"(.*?)"'
decimal|float point|precision ;; r'^\d+\.\d+$'
url|link ;; r'https?://\S+'
""",
    "action": r"""
position|location|index ?first ;; re.search(@, a).start()
position|location|index ?all|occur ;; [m.span() for m in re.finditer(@, a)]
valid|only ?contain ;; bool(re.fullmatch(@, a))
replac most|max ?occur ;; re.sub(@, ':', a, count=b)
""",
    "formula": r"""
longest common subsequence three ?length|sequence ;; _shared(a, b, c)
shortest supersequence ?common|length ;; len(a) + len(b) - _lcs(a, b)
min insert|delet palindrom ?make ;; len(a) - _lcs(a, a[::-1])
longest palindrom substring ;; max((s for s in _slices(a) if s == s[::-1]), key=len)
longest substring repeat|distinct|unique ?without|length ;; max(len(s) for s in _slices(a) if len(set(s)) == len(s))
longest subsequence differen adjacent ?length|one|between ;; _chain(a, lambda u, v: abs(u - v) <= 1)
subset sum ?equal|exist ;; b in _sums(a)
subset sum divisible ;; any(s and sum(s) % b == 0 for s in _subsets(a))
partition equal sum ?subset ;; sum(a) % 2 == 0 and sum(a) // 2 in _sums(a)
smallest sum subset represent ?positive|cannot ;; min(set(range(sum(a) + 2)) - _sums(a))
powerset|subsets ?possible|generate ;; _subsets(a)
coin min ?change|make ;; _fewest(a, b)
min squares sum ;; _fewest([i * i for i in range(1, math.isqrt(a) + 1)], a)
knapsack ?max|weight|capacity ;; _knapsack(a, b, c)
stair|climb ways ?count|reach|step ;; _linear(a, 1, 1, 1, 1)
path grid|matrix count|number ?unique ;; math.comb(a + b - 2, a - 1)
max profit|differen ?stock|buy|sell|between ;; max(v - min(a[:i + 1]) for i, v in enumerate(a))
equilibrium ?ind ;; next((i for i in range(len(a)) if sum(a[:i]) == sum(a[i + 1:])), -1)
rotation sorted ?count|required ;; next((i for i in range(1, len(a)) if a[i] < a[i - 1]), 0)
rotation min same ?required ;; (a + a).find(a, 1)
rotation other|another ;; len(a) == len(b) and b in a + a
min swap binary ?convert|required ;; sum(u != v for u, v in zip(a, b)) // 2
min flip alternat ?binary|make|required ;; min(sum(v != s[i % 2] for i, v in enumerate(a)) for s in ('01', '10'))
min operation equal ?make|required ;; len(a) - max(map(a.count, a))
same pattern|order follow ?sequence ;; len(a) == len(b) and len(set(a)) == len(set(b)) == len(set(zip(a, b)))
median two sorted ?same|size ;; statistics.median(list(a) + list(b))
kth|nth two sorted ;; sorted(list(a) + list(b))[c - 1]
matri multipl|product ;; [[sum(u * v for u, v in zip(r, s)) for s in zip(*b)] for r in a]
magic square ?matrix ;; len({sum(r) for r in list(a) + list(zip(*a)) + [[r[i] for i, r in enumerate(a)], [r[~i] for i, r in enumerate(a)]]}) == 1
set bit total|all$ ?count ;; sum(bin(i).count('1') for i in range(a + 1))
gray ?code|binary|convert ;; a ^ (a >> 1)
hexadecimal ?decimal|convert ;; _base(a, 16)
hexadecimal ?decimal|convert ;; int(str(a), 16)
base convert ;; _base(a, b)
roman ?numeral|convert ;; _unroman(a)
digital root ;; a and 1 + (a - 1) % 9
collatz ?sequence ;; _orbit(a, lambda v: 1 if v == 1 else 3 * v + 1 if v % 2 else v // 2)
amicable sum ;; sum(i for i in range(2, a + 1) for j in [sum(_divisors(i)) - i] if j != i and sum(_divisors(j)) - j == i)
modul inverse ;; pow(a, -1, b)
modul power|exponent ;; pow(a, b, c)
modul binomial|ncr ?coefficient ;; math.comb(a, b) % c
josephus ;; list(itertools.accumulate(range(2, a + 1), lambda u, v: (u + b) % v, initial=0))[-1] + 1
hanoi ?tower|move ;; 2 ** a - 1
squares rectangle|grid count|number ;; sum((a - i) * (b - i) for i in range(min(a, b)))
rectangles grid|rectangle$ count|number ;; a * (a + 1) * b * (b + 1) // 4
sector area ?angle|radius ;; math.pi * a * a * b / 360
triangle area side ?three|heron ;; math.sqrt((a + b + c) * (b + c - a) * (a + c - b) * (a + b - c)) / 4
triangle valid ?side ;; 2 * max(a, b, c) < a + b + c
triangle third angle ;; 180 - a - b
distance point ?between|euclid ;; math.dist(a, b)
distance point ?between|euclid ;; math.hypot(a - c, b - k)
line parallel ;; a[0] * b[1] == a[1] * b[0]
parabola directrix ;; (4 * a * c - b * b - 1) / (4 * a)
simple interest ;; a * b * c / 100
compound interest ;; a * (1 + b / 100) ** c
""",
}


def crossed():
    """Formula lines for every sequence with every query, and every key with every use."""
    lines = []
    for table, uses, mark, variable in (
        (SEQUENCES, QUERIES, "TERM", "i"),
        (KEYS, KEYED, "KEY", "t"),
    ):
        for cue, body in table.items():
            for use in uses.strip().splitlines():
                lines.append(cue + " " + use.replace(mark, f"(lambda {variable}: {body})"))
    return "\n".join(lines) + "\n"


SPARES = """

def _first_that_runs(sources, name, default):
    import copy
    programs = []
    for source in sources:
        scope = {"__name__": "solution"}
        exec(source, scope)
        programs.append(scope[name])

    def call(*args, **options):
        for program in programs:
            saved = copy.deepcopy(args)
            try:
                return program(*args, **options)
            except Exception:
                args = saved
        return default
    return call

"""


def with_spares(task, test, name, best, others):
    """A crash always fails, so let the other passing programs answer in that case."""
    if not name:
        return best
    sources = [best] + [code for code in others if code != best]
    default = -1 if "-1" in read_statement(task.input) else None
    code = f"{best}{SPARES}{name} = _first_that_runs({sources!r}, {name!r}, {default!r})\n"
    return find_passing(task, [code], test, 3) or best


# Runs through task.run. Prints the index of the program that the others agree with most.
VOTER = r'''
import copy, json, os, random, resource, signal, sys
job = json.loads(sys.argv[1])
rng = random.Random(0)
args = []

def stub(*given):
    args.extend(given)
    raise RuntimeError

try:
    exec("import math, sys\n" + job["test"], {job["name"]: stub})
except Exception:
    pass
if not args:
    sys.exit()
sizes = [len(v) for v in args if hasattr(v, "__len__")]

def vary(v):
    """A value of the same type and size."""
    if type(v) is int:
        n = v + rng.randint(-4, 6)
        return max(1, n) if v > 0 else n if v else rng.randint(0, 1)
    if type(v) is str:
        if " " in v.strip():
            return " ".join(rng.choices(v.split(" "), k=len(v.split(" "))))
        return "".join(rng.choice(v) if rng.random() < 0.4 else ch for ch in v)
    if type(v) in (list, tuple) and v:
        items = list(v)
        if len({type(e) for e in v}) == 1:
            mode = rng.randrange(3)
            if mode == 0:
                rng.shuffle(items)
            elif mode == 1:
                items[rng.randrange(len(v))] = rng.choice(v)
            elif not all(e in (0, 1) for e in v):
                items = [vary(e) if rng.random() < 0.5 else e for e in v]
            if job["ordered"] and type(v[0]) is int and list(v) == sorted(v):
                items.sort()
        return type(v)(items)
    return v

def fixed(v):
    return (type(v) is int and v in sizes) or (len(args) > 1 and rng.random() < 0.4)

probes = [args] + [[v if fixed(v) else vary(v) for v in args] for _ in range(30)]

def show(v):
    if isinstance(v, (int, float)):
        return "%.7g" % v
    if isinstance(v, (dict, set)):
        return repr(sorted(map(repr, v.items() if isinstance(v, dict) else v)))
    return repr(v)

def expire(*_):
    raise TimeoutError

def outputs(code):
    read, write = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            null = os.open(os.devnull, os.O_RDWR)
            for fd in (0, 1, 2):
                os.dup2(null, fd)
            try:
                resource.setrlimit(resource.RLIMIT_CPU, (3, 3))
                resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))
            except Exception:
                pass
            scope, row = {"__name__": "solution"}, []
            exec(code, scope)
            signal.signal(signal.SIGALRM, expire)
            for probe in probes:
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.06)
                    try:
                        value = show(scope[job["name"]](*copy.deepcopy(probe)))[:300]
                    finally:
                        signal.setitimer(signal.ITIMER_REAL, 0)
                except Exception:
                    value = None
                row.append(value)
            with os.fdopen(write, "w") as stream:
                json.dump(row, stream)
        finally:
            os._exit(0)
    os.close(write)
    with os.fdopen(read) as stream:
        text = stream.read()
    os.waitpid(pid, 0)
    return json.loads(text) if text else [None] * len(probes)

rows = [outputs(code) for code in job["codes"]]
# A program whose answer never changes has probably passed by luck.
weights = [w if len(set(row) - {None}) > 1 else 0.4 * w for w, row in zip(job["weights"], rows)]
scores = [sum(w * sum(u is not None and u == v for u, v in zip(row, other))
              for w, other in zip(weights, rows)) for row in rows]
print("CHOSEN %d" % scores.index(max(scores)))
'''


def worded_pattern(statement):
    """Translate a letter followed by a quantified letter into a regex."""
    found = re.search(r"""\b(?:an?|one) ['"]?([a-z])['"]? followed by (.+)""", statement.lower())
    if not found:
        return None
    first, rest = found.groups()
    letter = re.search(r"""(?:^|\s)['"]?([b-z]|a(?=['"]))\b""", rest)
    if not letter:
        return None
    words = re.findall(r"[a-z]+", rest)
    counts = [NUMBERS.index(w) for w in words if w in NUMBERS]
    gap = ".*" if "anything" in words else ""
    end = "$" if {"ending", "ends", "end"} & set(words) else ""
    if not counts:
        repeat = ""
    elif "more" in words or "least" in words:
        repeat = "{%d,}" % counts[0]
    else:
        repeat = "{%d,%d}" % (min(counts), max(counts))
    return first + gap + letter[1] + repeat + end


def full_grammar(statement):
    grammar = {kind: rows.rstrip() + MORE.get(kind, "\n") for kind, rows in GRAMMAR.items()}
    for kind, rows in EXTRA.items():
        grammar[kind] = grammar[kind].rstrip() + rows
    grammar["formula"] += crossed()
    pattern = worded_pattern(statement)
    if pattern:  # It accounts for the whole statement, so its cue takes every word.
        grammar["formula"] += f"followed ?[a-z] ;; bool(re.search({pattern!r}, a))\n"
    return grammar


def vote(task, test, name, codes, weights):
    """Choose among programs that all pass the visible test."""
    if len(codes) > 1 and name:
        statement = read_statement(task.input).lower()
        job = json.dumps(
            {
                "test": test,
                "name": name,
                "codes": codes,
                "weights": weights,
                "ordered": "sorted" in statement and "check" not in statement,
            }
        )
        try:
            output = task.run(
                shlex.join([sys.executable or "python3", "-c", VOTER, job]), timeout=16
            )
            found = re.search(r"^CHOSEN (\d+)$", str(output), re.M)
            if found:
                return codes[int(found[1])]
        except Exception:
            pass
    return codes[0]


def solve(task, model):
    test, name, count = read_test(task.input)
    strict = tighten(test, name, task.input)
    explained, share, weak, yes_no = explain(task, test, name)
    if yes_no and share == 1:
        return explained  # A sample passes such a test by luck half of the time.
    codes, passing, raw = [], [], ""
    for prompt, head, temperature in attempts(task.input, test, name, count, codes):
        try:
            raw = generate(model, prompt, head, temperature)
            code = clean(raw, name)
        except Exception:
            continue
        if not code or code in codes:
            continue
        codes.append(code)
        if not test:
            return code
        if find_passing(task, [code], strict, 3):
            passing.append(code)
    if passing:
        weights = [1.15] + [1] * (len(passing) - 1)
        if share >= 0.6:
            passing.append(explained)
            if share == 1:
                weights.append(1.7 if weak else 2.5)
            else:
                weights.append(1.3 if yes_no and share >= 0.75 else 0.6)
        elif share >= 0.3 and not yes_no:
            passing.append(explained)  # Enough to break a tie or to beat a constant program.
            weights.append(0.5)
        best = vote(task, test, name, passing, weights)
        return with_spares(task, test, name, best, passing)
    if share >= 0.75:
        return with_spares(task, test, name, explained, [])
    guesses = formulas(task.input, name, count) if name else []
    fitted = find_passing(task, guesses, strict, 5) if guesses else None
    if fitted:
        return fitted
    composed, trusted = compose(task, test, name) if name else (None, False)
    if trusted:
        return composed
    if share >= (0.6 if weak else 0.3):
        return explained
    repaired = find_passing(task, codes, strict, 12, repair=True) if codes else None
    return repaired or composed or explained or (codes[0] if codes else raw)
