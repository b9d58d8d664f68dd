//! Leaving an outer product to the caller, who may never need it written out.

use alloc::format;

use super::{Program, ProgramError, Symbol};
use crate::ops::Op;

impl Program {
    /// This program with each output `y` that is a column times a row, however reshaped, replaced by those two, as
    /// `column.y` and `row.y`. For one sample, the gradient of a linear layer's weight is such a product.
    pub fn factored(&self, group: &str) -> Result<Self, ProgramError> {
        let mut builder = self.builder(|step, values| self.steps[step].write(values));
        for place in self.outputs.select(&[group])?.into_iter().rev() {
            if let Some([column, row]) = factors(&builder.outputs[place].1) {
                let (name, _) = builder.outputs.swap_remove(place);
                builder.outputs.extend([(format!("column.{name}"), column), (format!("row.{name}"), row)]);
            }
        }
        builder.assemble()
    }
}

fn factors(mut value: &Symbol) -> Option<[Symbol; 2]> {
    loop {
        match (value.0.term.op.as_ref()?, &value.0.term.args[..]) {
            (Op::Reshape(_), [whole]) => value = whole,
            (Op::Matmul(_), [column, row]) if matches!(row.shape()[..], [1, _]) => {
                return Some([column.clone(), row.clone()]);
            }
            _ => return None,
        }
    }
}
