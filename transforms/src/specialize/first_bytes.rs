//! Compares the first bytes in place, where a comparison seldom finds its two sides equal.
//!
//! The profile does not tell where they differ. But the test costs a few instructions when it
//! fails, and saves the whole call when it does not.

use pgokit_llvm::build::{Bypass, Operation};
use pgokit_llvm::{Instruction, Kind, Value};

/// The share of calls that may find equality.
const MAX_EQUAL_SHARE: f64 = 0.5;
const EMPTY_IS_RARE: [u32; 2] = [1000, 1];
const USUALLY_DIFFERS: [u32; 2] = [2, 1];

/// Goes by the weights of the branches that test the result for zero. Without any, a call whose
/// sign is used belongs to a search or a sort, where few keys are equal.
pub fn seldom_equal(call: Instruction) -> bool {
    let (mut equal, mut all, mut uses_sign) = (0.0, 0.0, false);
    for test in call.users() {
        let is_with_zero = test.operand(1).and_then(Value::as_integer) == Some(0);
        let Some(relation) = test.relation().filter(|it| is_with_zero && it.less == it.greater)
        else {
            uses_sign = true;
            continue;
        };
        let choices =
            test.users().filter(|user| matches!(user.kind(), Kind::Branch | Kind::Select));
        for choice in choices {
            if let [yes, no] = choice.weights()[..] {
                equal += f64::from(if relation.equal { yes } else { no });
                all += f64::from(yes) + f64::from(no);
            }
        }
    }
    if all > 0.0 { equal <= MAX_EQUAL_SHARE * all } else { uses_sign }
}

/// `limit` is the most bytes that the call may read of each side.
pub fn compare<'ir>(bypass: &Bypass<'ir>, sides: [Value<'ir>; 2], limit: Option<Value<'ir>>) {
    let before = bypass.builder();
    let limit = limit.map_or(before.word(1), |limit| before.to_word(limit));
    let way = bypass.when(before.has_bits(limit, 8), EMPTY_IS_RARE);
    let [left, right] = sides.map(|side| way.builder.to_int(way.builder.read(side, 1)));
    let difference = way.builder.apply(Operation::Subtract, left, right);
    let differs = way.builder.has_bits(difference, 4);
    bypass.rejoin(bypass.and(way, differs, USUALLY_DIFFERS), Some(difference));
}
