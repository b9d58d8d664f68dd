//! Reading several tensors at once.

use burn_backend::ops::{TransactionOps, TransactionPrimitive, TransactionPrimitiveData};
use burn_backend::{Backend, ExecutionError};

decorate! { TransactionOps {
    fn tr_execute(
        transaction: TransactionPrimitive<Self>,
    ) -> impl Future<Output = Result<TransactionPrimitiveData, ExecutionError>> + Send {
        let TransactionPrimitive { read_floats, read_qfloats, read_ints, read_bools, .. } = transaction;
        let read_floats = read_floats.into_iter().map(|tensor| tensor.primitive).collect();
        B::tr_execute(TransactionPrimitive::new(read_floats, read_qfloats, read_ints, read_bools))
    }
}}
