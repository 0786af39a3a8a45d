//! The `math` module. Python and Rust both call the C library for these, so they agree to the last bit.

use super::numbers::{power, to_float, to_whole};
use super::prelude::*;
use super::{big, binary, statistics};
use crate::compile::ir::Operator;

type Function = fn(f64) -> f64;

pub fn define(t: &mut Table) {
    let functions: [(_, Function); _] = [
        ("math.sqrt(x, /)", f64::sqrt),
        ("math.exp(x, /)", f64::exp),
        ("math.log1p(x, /)", f64::ln_1p),
        ("math.sin(x, /)", f64::sin),
        ("math.cos(x, /)", f64::cos),
        ("math.tan(x, /)", f64::tan),
        ("math.asin(x, /)", f64::asin),
        ("math.acos(x, /)", f64::acos),
        ("math.atan(x, /)", f64::atan),
        ("math.tanh(x, /)", f64::tanh),
        ("math.fabs(x, /)", f64::abs),
        ("math.radians(x, /)", |degrees| degrees * (std::f64::consts::PI / 180.0)),
        ("math.degrees(x, /)", |radians| radians * (180.0 / std::f64::consts::PI)),
    ];
    for (declaration, function) in functions {
        t.function(declaration, move |m, [number]| {
            checked(m, to_float(m, number)?, function).map(Obj::float)
        });
    }
    t.function("math.log2(x, /)", |m, [number]| logarithm(m, number, f64::log2).map(Obj::float));
    t.function("math.log10(x, /)", |m, [number]| logarithm(m, number, f64::log10).map(Obj::float));
    t.function("math.log(x, base=, /)", |m, [number, base]| {
        let natural = Obj::float(logarithm(m, number, f64::ln)?);
        base.given().map_or(Some(natural), |base| {
            binary(m, Operator::Div, natural, Obj::float(logarithm(m, base, f64::ln)?))
        })
    });
    t.function("math.pow(x, y, /)", |m, [base, exponent]| {
        power(to_float(m, base)?, to_float(m, exponent)?).map(Obj::float)
    });
    t.function("math.atan2(y, x, /)", |m, [y, x]| {
        let (y, x) = (to_float(m, y)?, to_float(m, x)?);
        (y.is_finite() && x.is_finite()).then(|| Obj::float(y.atan2(x)))
    });
    t.function("math.copysign(x, y, /)", |m, [x, y]| {
        Some(Obj::float(to_float(m, x)?.copysign(to_float(m, y).filter(|sign| !sign.is_nan())?)))
    });
    t.function("math.floor(x, /)", |m, [number]| to_whole(m, number, f64::floor));
    t.function("math.ceil(x, /)", |m, [number]| to_whole(m, number, f64::ceil));
    t.function("math.trunc(x, /)", |m, [number]| to_whole(m, number, f64::trunc));
    t.function("math.isnan(x, /)", |m, [number]| Some(Obj::bool(to_float(m, number)?.is_nan())));
    t.function("math.isinf(x, /)", |m, [number]| Some(Obj::bool(to_float(m, number)?.is_infinite())));
    t.function("math.isfinite(x, /)", |m, [number]| Some(Obj::bool(to_float(m, number)?.is_finite())));
    t.function("math.isclose(a, b, *, rel_tol=, abs_tol=)", |m, [one, other, relative, absolute]| {
        let tolerance = |given, default| {
            Obj::given(given).map_or(Some(default), |given| to_float(m, given)).filter(|&size| size >= 0.0)
        };
        let (one, other) = (to_float(m, one)?, to_float(m, other)?);
        let allowed =
            (tolerance(relative, 1e-9)? * one.abs().max(other.abs())).max(tolerance(absolute, 0.0)?);
        (one.is_finite() && other.is_finite()).then(|| Obj::bool((one - other).abs() <= allowed))
    });
    t.function("math.isqrt(n, /)", |_, [number]| number.whole()?.checked_isqrt().map(Obj::int));
    t.function("math.gcd(a, b, /)", |m, [one, other]| {
        big::object(m, &num_integer::Integer::gcd(&big::of(one)?, &big::of(other)?))
    });
    t.function("math.fsum(items, /)", |m, [items]| {
        statistics::float_sum(m, statistics::gathered(m, items)?).map(Obj::float)
    });
    t.function("math.prod(items, /, *, start=)", |m, [items, start]| {
        let mut product = start.given().unwrap_or(Obj::int(1));
        each(m, items, |item| {
            binary(m, Operator::Mult, product, item).map(|next| product = next).map(|()| true)
        })?;
        Some(product)
    });
}

fn checked(m: M, number: f64, function: Function) -> Option<f64> {
    match function(number) {
        result if result.is_nan() && !number.is_nan() => m.raise(ValueError),
        result => Some(result).filter(|result| result.is_finite()),
    }
}

fn logarithm<'a>(m: M<'a>, number: Obj<'a>, function: Function) -> Option<f64> {
    match to_float(m, number)? {
        ..=0.0 => m.raise(ValueError),
        number => checked(m, number, function),
    }
}
