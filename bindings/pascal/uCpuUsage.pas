{ How much CPU is this process using? For Delphi and Free Pascal.

  This unit has the interface of the classic unit of the same name, so programs written for that
  one recompile unchanged. It calls the cpuscope C library, which must be where the program can
  load it: cpuscope_c.dll, libcpuscope_c.so or libcpuscope_c.dylib.

  Usage is in percent of one core: two busy threads give 200. The interface gives 0 where there
  is no reading, so ask wsLastError whether a 0 is real. Floating-point exceptions are masked
  around each call, and restored.

  SPDX-License-Identifier: MIT OR Apache-2.0 }
unit uCpuUsage;

{$IFDEF FPC}
  {$MODE DELPHI}
{$ENDIF}
{$ALIGN 8}
{ The unit relies on short-circuit evaluation, whatever the project's options are. }
{$B-}

interface

const
  { Within this many milliseconds of a reading, wsGetCpuUsage repeats it. }
  wsMinMeasurementInterval = 250;

type
  TCPUUsageData = record
    PID: Cardinal;
    { Never 0, and not a handle of the OS. }
    Handle: Cardinal;
    { The process's total times at the latest reading, in units of 100 ns. }
    oldUser, oldKernel: Int64;
    { The millisecond tick count at the latest reading. }
    LastUpdateTime: Cardinal;
    LastUsage: Single;
    { Your own value. It starts as 0 and the unit never touches it again. }
    Tag: Cardinal;
    { These are the unit's own. }
    FCounter: Pointer;
    FReadingTime: Int64;
  end;
  PCPUUsageData = ^TCPUUsageData;

  { In the order of the C library's status codes. }
  TCPUUsageError = (cueNone, cueNotYet, cueNotFound, cueExited, cuePermissionDenied,
    cueUnsupported, cueInvalidInput, cueOther);

{ Starts to measure a process. Returns nil if it cannot be opened. }
function wsCreateUsageCounter(PID: Cardinal): PCPUUsageData;

{ The usage since the previous reading. Within the minimum interval it is the previous result, or
  0 if there is none. It is 0 after the process has gone. One thread at a time may use a counter. }
function wsGetCpuUsage(aCounter: PCPUUsageData): Single;

{ Frees a counter. It may be nil. }
procedure wsDestroyUsageCounter(aCounter: PCPUUsageData);

{ Blocks for 750 ms and returns the usage during them, or 0 on failure. }
function GetCpuUsage(PID: Cardinal): Single;

{ Why this thread's latest wsCreateUsageCounter, wsGetCpuUsage or GetCpuUsage gave nil or 0.
  It is cueNone if the result was real. }
function wsLastError: TCPUUsageError;

{ The same in words, with the remedy where there is one. }
function wsLastErrorMessage: string;

implementation

uses
{$IF Defined(MSWINDOWS)}
  Windows, Math;
{$ELSEIF Defined(FPC)}
  SysUtils, Math;
{$ELSE}
  System.Classes, System.Math;
{$IFEND}

const
{$IF Defined(MSWINDOWS)}
  LibraryName = 'cpuscope_c.dll';
{$ELSEIF Defined(FPC)}
  LibraryName = 'cpuscope_c';
  {$LINKLIB c}
  {$LINKLIB cpuscope_c}
{$ELSEIF Defined(MACOS)}
  LibraryName = 'libcpuscope_c.dylib';
{$ELSE}
  LibraryName = 'libcpuscope_c.so';
{$IFEND}
  WindowMs = 750;
  NanosecondsPerUnit = 100;
  { No Windows object has this handle, so a program that closes it harms nothing. }
  OpaqueHandle = 1;

type
  { The structs of cpuscope.h, as far as the unit needs them: the library writes no more than Size
    bytes. Int64 stands for uint64_t, which no time outgrows. }
  TUsage = record
    Size, Processes: Cardinal;
    PercentOfCore, PercentOfMachine, PercentOfLimit: Double;
    CpuTime, UserTime, SystemTime, Elapsed, Uncertainty, UnixTime: Int64;
    IsComplete, IsFinal: Cardinal;
  end;

  TSample = record
    Size, IsFinal: Cardinal;
    CpuTime, UserTime, SystemTime, UnixTime: Int64;
  end;

  TFloatState = record
{$IF Declared(Get8087CW)}
    X87: Word;
    SSE: Cardinal;
{$ELSEIF Defined(FPC)}
    Mask: TFPUExceptionMask;
{$ELSE}
    Mask: TArithmeticExceptionMask;
{$IFEND}
  end;

{ These are the sums of the fields, so no compiler, for 32 bits or 64, can have added padding. }
{$IF (SizeOf(TUsage) <> 88) or (SizeOf(TSample) <> 40)}
  {$MESSAGE FATAL 'The records do not have the layout of cpuscope.h'}
{$IFEND}

function cpuscope_measure(PID, Window: Cardinal; var Usage: TUsage): Integer;
  cdecl; external LibraryName;
function cpuscope_counter_new(PID, Flags, MinInterval: Cardinal; var Counter: Pointer): Integer;
  cdecl; external LibraryName;
function cpuscope_counter_usage(Counter: Pointer; var Usage: TUsage): Integer;
  cdecl; external LibraryName;
function cpuscope_counter_sample(Counter: Pointer; var Sample: TSample): Integer;
  cdecl; external LibraryName;
procedure cpuscope_counter_free(Counter: Pointer);
  cdecl; external LibraryName;
function cpuscope_last_message: PAnsiChar;
  cdecl; external LibraryName;

threadvar
  LastError: TCPUUsageError;

{$IF Declared(Get8087CW)}
{ Changes this thread alone. The setters also change what new threads start with, so that is put
  back at once. }
procedure SetFloatState(const State: TFloatState);
var
  Defaults: TFloatState;
begin
  Defaults.X87 := Default8087CW;
  Set8087CW(State.X87);
  Default8087CW := Defaults.X87;
  {$IF Declared(GetMXCSR)}
  Defaults.SSE := DefaultMXCSR;
  SetMXCSR(State.SSE);
  DefaultMXCSR := Defaults.SSE;
  {$IFEND}
end;
{$IFEND}

{ Pascal traps on floating-point exceptions, and Rust assumes that nothing does. }
function MaskFloatExceptions: TFloatState;
{$IF Declared(Get8087CW)}
var
  Masked: TFloatState;
{$IFEND}
begin
{$IF Declared(Get8087CW)}
  Result.X87 := Get8087CW;
  Masked.X87 := Result.X87 or $3F;
  {$IF Declared(GetMXCSR)}
  Result.SSE := GetMXCSR;
  Masked.SSE := Result.SSE or $1F80;
  {$IFEND}
  SetFloatState(Masked);
{$ELSE}
  Result.Mask := SetExceptionMask([exInvalidOp, exDenormalized, exZeroDivide, exOverflow,
    exUnderflow, exPrecision]);
{$IFEND}
end;

procedure RestoreFloatState(const Saved: TFloatState);
begin
{$IF Declared(Get8087CW)}
  SetFloatState(Saved);
{$ELSE}
  ClearExceptions(False);
  SetExceptionMask(Saved.Mask);
{$IFEND}
end;

function TickCount: Cardinal;
begin
{$IF Defined(MSWINDOWS)}
  Result := GetTickCount;
{$ELSEIF Defined(FPC)}
  Result := GetTickCount64 and $FFFFFFFF;
{$ELSE}
  Result := TThread.GetTickCount;
{$IFEND}
end;

{ Keeps the status of a call for wsLastError. }
function Worked(Status: Integer): Boolean;
begin
  if (Status >= 0) and (Status <= Ord(High(TCPUUsageError))) then
    LastError := TCPUUsageError(Status)
  else
    LastError := cueOther;
  Result := LastError = cueNone;
end;

function UpdateTotals(var Data: TCPUUsageData): Boolean;
var
  Sample: TSample;
begin
  Sample.Size := SizeOf(Sample);
  Result := Worked(cpuscope_counter_sample(Data.FCounter, Sample));
  if Result then
  begin
    Data.oldUser := Sample.UserTime div NanosecondsPerUnit;
    Data.oldKernel := Sample.SystemTime div NanosecondsPerUnit;
    Data.LastUpdateTime := TickCount;
  end;
end;

function wsCreateUsageCounter(PID: Cardinal): PCPUUsageData;
var
  Saved: TFloatState;
begin
  New(Result);
  FillChar(Result^, SizeOf(Result^), 0);
  Result^.PID := PID;
  Result^.Handle := OpaqueHandle;
  Saved := MaskFloatExceptions;
  if not (Worked(cpuscope_counter_new(PID, 0, wsMinMeasurementInterval, Result^.FCounter))
    and UpdateTotals(Result^)) then
  begin
    wsDestroyUsageCounter(Result);
    Result := nil;
  end;
  RestoreFloatState(Saved);
end;

procedure Refresh(var Data: TCPUUsageData);
var
  Usage: TUsage;
begin
  Usage.Size := SizeOf(Usage);
  if not Worked(cpuscope_counter_usage(Data.FCounter, Usage)) then
    Data.LastUsage := 0
  else if Usage.IsFinal <> 0 then
  begin
    { This interface gives 0 for a process that has gone. The next call says that it has. }
    Inc(Data.oldUser, Usage.UserTime div NanosecondsPerUnit);
    Inc(Data.oldKernel, Usage.SystemTime div NanosecondsPerUnit);
    Data.LastUpdateTime := TickCount;
    Refresh(Data);
  end
  else if (Usage.UnixTime = Data.FReadingTime) or UpdateTotals(Data) then
  begin
    Data.FReadingTime := Usage.UnixTime;
    Data.LastUsage := Usage.PercentOfCore;
  end
  else
    Data.LastUsage := 0;
end;

function wsGetCpuUsage(aCounter: PCPUUsageData): Single;
var
  Saved: TFloatState;
  NoCounter: TCPUUsageData;
begin
  if aCounter = nil then
  begin
    { The library refuses it, and words the message. }
    NoCounter.FCounter := nil;
    aCounter := @NoCounter;
  end;
  Saved := MaskFloatExceptions;
  Refresh(aCounter^);
  RestoreFloatState(Saved);
  Result := aCounter^.LastUsage;
end;

procedure wsDestroyUsageCounter(aCounter: PCPUUsageData);
var
  Saved: TFloatState;
begin
  if aCounter = nil then
    Exit;
  Saved := MaskFloatExceptions;
  cpuscope_counter_free(aCounter^.FCounter);
  RestoreFloatState(Saved);
  Dispose(aCounter);
end;

function GetCpuUsage(PID: Cardinal): Single;
var
  Saved: TFloatState;
  Usage: TUsage;
begin
  Result := 0;
  Usage.Size := SizeOf(Usage);
  Saved := MaskFloatExceptions;
  if Worked(cpuscope_measure(PID, WindowMs, Usage)) then
    Result := Usage.PercentOfCore;
  RestoreFloatState(Saved);
end;

function wsLastError: TCPUUsageError;
begin
  Result := LastError;
end;

function wsLastErrorMessage: string;
begin
  if LastError = cueNone then
    Result := ''
  else
{$IF Defined(FPC)}
    Result := cpuscope_last_message;
{$ELSEIF Declared(UTF8ToString)}
    Result := UTF8ToString(RawByteString(cpuscope_last_message));
{$ELSE}
    Result := Utf8ToAnsi(cpuscope_last_message);
{$IFEND}
end;

end.
