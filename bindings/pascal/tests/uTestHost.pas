{ What the tests need of the OS, on Linux and Windows. Times are in units of 100 ns. }
unit uTestHost;

{$MODE DELPHI}

interface

const
  Ms = 10000;
  { How far two views of the same CPU time may differ: a few of the OS's ticks. }
  Slack = {$IFDEF MSWINDOWS} 70 {$ELSE} 25 {$ENDIF} * Ms;

procedure Check(Condition: Boolean; const Claim: string);
function OwnCpu: Int64;
function Clock: Int64;
procedure SpinUntil(Cpu: Int64);
{ Starts this program again with one argument, and returns its PID. }
function StartChild(const Argument: string): Cardinal;
{ Waits for the child to exit, and returns its CPU time. The OS goes on holding its totals. }
function AwaitChild: Int64;

implementation

uses
  {$IFDEF MSWINDOWS} Windows, {$ELSE} BaseUnix, Linux, Syscall, UnixType, {$ENDIF}
  SysUtils, uCpuUsage;

procedure Check(Condition: Boolean; const Claim: string);
begin
  if Condition then
    Exit;
  WriteLn('FAILED: ', Claim, ' (last error: ', wsLastError, ' ', wsLastErrorMessage, ')');
  Halt(1);
end;

procedure SpinUntil(Cpu: Int64);
var
  Turn: Integer;
begin
  while OwnCpu < Cpu do
    for Turn := 1 to 100000 do ;
end;

function Clock: Int64;
begin
  Result := Int64(GetTickCount64) * Ms;
end;

{$IFDEF MSWINDOWS}
var
  Child: TProcessInformation;

function CpuOf(Process: THandle): Int64;
var
  Unused, Kernel, User: TFileTime;
begin
  GetProcessTimes(Process, Unused, Unused, Kernel, User);
  Result := Int64(Kernel) + Int64(User);
end;

function OwnCpu: Int64;
begin
  Result := CpuOf(GetCurrentProcess);
end;

function StartChild(const Argument: string): Cardinal;
var
  Startup: TStartupInfo;
begin
  Startup := Default(TStartupInfo);
  Startup.cb := SizeOf(Startup);
  Check(CreateProcess(nil, PChar('"' + ParamStr(0) + '" ' + Argument), nil, nil, False, 0, nil, nil,
    Startup, Child), 'the child starts');
  Result := Child.dwProcessId;
end;

function AwaitChild: Int64;
begin
  WaitForSingleObject(Child.hProcess, INFINITE);
  Result := CpuOf(Child.hProcess);
end;
{$ELSE}
var
  Child: TPid;

{ The id of a process's CPU clock is made from its PID, as clock_getcpuclockid does it. }
function CpuOf(Process: TPid): Int64;
var
  Time: TTimeSpec;
begin
  Check(clock_gettime((not Process) * 8 + 2, @Time) = 0, 'the CPU clock can be read');
  Result := Time.tv_sec * 1000 * Ms + Time.tv_nsec div 100;
end;

function OwnCpu: Int64;
begin
  Result := CpuOf(FpGetPid);
end;

function StartChild(const Argument: string): Cardinal;
var
  Arguments: array[0..2] of PChar;
begin
  Arguments[0] := argv[0];
  Arguments[1] := PChar(Argument);
  Arguments[2] := nil;
  Child := FpFork;
  if Child = 0 then
    FpExit(FpExecv('/proc/self/exe', @Arguments));
  Check(Child > 0, 'the child starts');
  Result := Child;
end;

function AwaitChild: Int64;
const
  ByPid = 1;
  Exited = 4;
  LeaveZombie = $1000000;
var
  Info: array[0..127] of Byte;
begin
  Do_SysCall(syscall_nr_waitid, ByPid, Child, TSysParam(@Info), Exited or LeaveZombie, 0);
  Result := CpuOf(Child);
end;
{$ENDIF}

end.
