//! Compares the first byte of both operands inline, for a comparison that seldom finds them equal.
//!
//! The profile does not say where the operands differ. But the test costs only a few instructions
//! if the first bytes are equal, and saves the whole call if they are not.

use pgokit_llvm::build::{Operation, VersionedCall};
use pgokit_llvm::{Instruction, Kind, Value};

/// The test is added only if at most this share of the calls find their operands equal.
const MAX_EQUAL_SHARE: f64 = 0.5;
const EMPTY_IS_RARE: [u32; 2] = [1000, 1];
const USUALLY_DIFFERS: [u32; 2] = [2, 1];

/// Decides by the weights of the branches and selects that compare the call's result with zero. If
/// there are no such weights and the result's sign is used, the call is probably part of a search
/// or a sort, where few keys are equal.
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

/// `limit` is the maximum number of bytes that the call may read from each operand.
pub fn compare<'ir>(
    versioned: &VersionedCall<'ir>,
    sides: [Value<'ir>; 2],
    limit: Option<Value<'ir>>,
) {
    let before = versioned.builder();
    let limit = limit.map_or(before.word(1), |limit| before.to_word(limit));
    let case = versioned.when(before.any_bit_set(limit, 8), EMPTY_IS_RARE);
    let [left, right] = sides.map(|side| case.builder.to_int(case.builder.read(side, 1)));
    let difference = case.builder.apply(Operation::Subtract, left, right);
    let differs = case.builder.any_bit_set(difference, 4);
    versioned.rejoin(versioned.and(case, differs, USUALLY_DIFFERS), Some(difference));
}
